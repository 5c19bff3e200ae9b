package jsonschema

import (
	"math/big"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/scoria-ml/scoria/oa/models/internal/jsonlex"
	"github.com/scoria-ml/scoria/oa/models/internal/pattern"
	"github.com/scoria-ml/scoria/oa/models/internal/work"
)

// node is a schema whose keywords have been read.
type node struct {
	source *value
	serial int

	// What else the same value must match.
	all     []*node // allOf, $ref and const
	options []options

	types    types
	typed    bool  // it has "type"
	concerns types // the types that its other keywords are about
	listed   *listed

	low, high []jsonlex.Bound
	multiple  *big.Rat

	length   span
	patterns []*pattern.Pattern
	format   *pattern.Pattern

	count  span
	prefix []*node
	items  *node
	unique bool

	size          span
	names         []string // of its properties; nil without that keyword
	properties    map[string]*node
	patterned     []patterned
	required      []string
	discriminator string
	additional    *node
	keys          *node
}

// patterned is an entry of patternProperties.
type patterned struct{ names, values *node }

// options are anyOf or oneOf.
type options struct {
	source  *value
	nodes   []*node
	onlyOne bool
}

// listed is enum or const.
type listed struct {
	values     []*value
	identities map[string]bool
}

// span is a range of counts.
type span struct{ least, most int }

var anyCount = span{0, pattern.Unbounded}

func (s span) holds(n int) bool   { return s.least <= n && n <= s.most }
func (s span) within(o span) span { return span{max(s.least, o.least), min(s.most, o.most)} }

// constrains reports whether it has a keyword about the value itself.
func (n *node) constrains() bool {
	return n.types != anyType || n.typed || n.concerns != 0 || n.listed != nil
}

// item returns the schema of an array's element, or nil.
func (n *node) item(i int) *node {
	if i < len(n.prefix) {
		return n.prefix[i]
	}
	return n.items
}

// reader turns the values that the root leads to into nodes.
type reader struct {
	budget work.Budget
	err    error
	root   *value
	nodes  map[*value]*node
	made   []*node
}

func (r *reader) fail(err error) {
	if r.err == nil && !r.budget.Spent() {
		r.err = err
	}
}

// spend reports whether the work may go on.
func (r *reader) spend(steps int) bool { return r.budget.Spend(steps) && r.err == nil }

func (r *reader) newNode(source *value) *node {
	n := &node{source: source, serial: len(r.made), types: anyType, length: anyCount, count: anyCount, size: anyCount}
	r.made = append(r.made, n)
	r.spend(2 * work.Allocation)
	return n
}

func (r *reader) node(v *value) *node {
	if n := r.nodes[v]; n != nil {
		return n
	}
	n := r.newNode(v)
	r.nodes[v] = n
	switch {
	case v.kind == object:
		for _, keyword := range v.items {
			if r.spend(1) {
				r.keyword(n, keyword)
			}
		}
	case v.kind != boolean:
		r.fail(invalid(v, "must be an object or a Boolean"))
	case v.text == "false":
		n.types = 0
	}
	return n
}

// resolve returns what a $ref points to.
func (r *reader) resolve(ref *value) *value {
	for v := ref.parent; v != r.root; v = v.parent {
		if id := v.members["$id"]; id != nil && id.kind == text && !strings.HasPrefix(id.text, "#") {
			r.fail(unsupported(id, "changes what a $ref below it means"))
		}
	}
	pointer, local := strings.CutPrefix(ref.text, "#")
	if !local || pointer != "" && pointer[0] != '/' {
		r.fail(unsupported(ref, `must be "#" or start with "#/"`))
		return r.root
	}
	if decoded, err := url.PathUnescape(pointer); err == nil {
		pointer = decoded
	}
	target := r.root
	for _, name := range strings.Split(pointer, "/")[1:] {
		next := target.members[strings.ReplaceAll(strings.ReplaceAll(name, "~1", "/"), "~0", "~")]
		if i, err := strconv.Atoi(name); err == nil && target.kind == array && i >= 0 && i < len(target.items) {
			next = target.items[i]
		}
		if target = next; target == nil {
			r.fail(invalid(ref, "points to %.100q, where there is nothing", ref.text))
			return r.root
		}
	}
	return target
}

// refuseLoops fails if a schema is defined by itself, and not by way of an element or a member. No validator would finish.
func (r *reader) refuseLoops() {
	entered, left := make([]bool, len(r.made)), make([]bool, len(r.made))
	var visit func(n *node)
	visit = func(n *node) {
		if entered[n.serial] {
			if !left[n.serial] {
				r.fail(invalid(n.source, "is defined by a $ref to itself"))
			}
			return
		}
		entered[n.serial] = true
		next := slices.Clone(n.all)
		for _, o := range n.options {
			next = append(next, o.nodes...)
		}
		for _, other := range next {
			visit(other)
		}
		left[n.serial] = true
	}
	for _, n := range r.made {
		visit(n)
	}
}
