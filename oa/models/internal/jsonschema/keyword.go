package jsonschema

import (
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/oa/models/internal/jsonlex"
	"github.com/scoria-ml/scoria/oa/models/internal/pattern"
	"github.com/scoria-ml/scoria/oa/models/internal/work"
)

// These say nothing about which values are valid. OpenAPI's nullable means nothing to a validator, so it allows no null.
var annotations = []string{
	"$schema", "$id", "id", "$anchor", "$comment", "$defs", "definitions", "title", "description", "default", "examples", "example",
	"deprecated", "readOnly", "writeOnly", "contentMediaType", "nullable",
}

var typeNames = map[string]types{
	"null": null, "boolean": boolean, "integer": integer, "number": number, "string": text, "array": array, "object": object,
}

func (r *reader) keyword(n *node, v *value) {
	switch {
	case r.generalKeyword(n, v), slices.Contains(annotations, v.name), strings.HasPrefix(v.name, "x-"):
	case r.numberKeyword(n, v):
		n.concerns |= number
	case r.stringKeyword(n, v):
		n.concerns |= text
	case r.arrayKeyword(n, v):
		n.concerns |= array
	case r.objectKeyword(n, v):
		n.concerns |= object
	default:
		r.fail(unsupported(v, "is a keyword that cannot be enforced"))
	}
}

func (r *reader) is(v *value, kind types, what string) bool {
	if v.kind&kind == 0 {
		r.fail(invalid(v, "must be %s", what))
	}
	return v.kind&kind != 0
}

func (r *reader) schemas(v *value) (nodes []*node) {
	if r.is(v, array, "a list of schemas") {
		for _, item := range v.items {
			nodes = append(nodes, r.node(item))
		}
	}
	return nodes
}

// No model writes as many characters or items as this.
const mostCount = 1 << 20

func (r *reader) limit(s *span, v *value) {
	if v.kind != integer || v.number.Sign() < 0 {
		r.fail(invalid(v, "must be an integer of at least 0"))
		return
	}
	count, _ := v.number.Float64()
	switch {
	case strings.HasPrefix(v.name, "max"):
		s.most = int(min(count, pattern.Unbounded))
	case count > mostCount:
		r.fail(unsupported(v, "is over the limit of %d", mostCount))
	default:
		s.least = int(count)
	}
}

func (r *reader) list(values []*value) *listed {
	l := &listed{identities: map[string]bool{}}
	for _, v := range values {
		if identity := v.identity(); r.spend(work.Allocation+len(identity)) && !l.identities[identity] {
			l.values, l.identities[identity] = append(l.values, v), true
		}
	}
	return l
}

func (r *reader) generalKeyword(n *node, v *value) (known bool) {
	switch v.name {
	case "type":
		names, allowed := v.items, types(0)
		if v.kind != array {
			names = []*value{v}
		}
		for _, name := range names {
			if allowed |= typeNames[name.text]; name.kind != text || typeNames[name.text] == 0 {
				r.fail(invalid(v, "must name types of JSON, and %.30q is none", name.text))
			}
		}
		n.types, n.typed = n.types&allowed, true
	case "enum":
		if r.is(v, array, "a list") {
			n.listed = r.list(v.items)
		}
	case "const":
		only := r.newNode(n.source)
		only.listed, n.all = r.list([]*value{v}), append(n.all, only)
	case "$ref":
		if r.is(v, text, "a string") {
			n.all = append(n.all, r.node(r.resolve(v)))
		}
	case "allOf":
		n.all = append(n.all, r.schemas(v)...)
	case "anyOf", "oneOf":
		n.options = append(n.options, options{v, r.schemas(v), v.name == "oneOf"})
	case "not": // zod writes {"not": {}} for a value that is absent
		if v.kind == object && len(v.items) == 0 || v.kind == boolean && v.text == "true" {
			n.types = 0
			return true
		}
		return false
	case "format":
		return v.kind == text && slices.Contains(descriptiveFormats, v.text)
	default:
		return false
	}
	return true
}

func (r *reader) numberKeyword(n *node, v *value) (known bool) {
	bounds, twin := &n.low, "exclusiveMinimum"
	switch v.name {
	case "minimum", "exclusiveMinimum":
	case "maximum", "exclusiveMaximum":
		bounds, twin = &n.high, "exclusiveMaximum"
	case "multipleOf":
		if v.kind&number == 0 || v.number.Sign() <= 0 {
			r.fail(invalid(v, "must be a number above 0"))
		} else if n.multiple = v.number; int(v.number.Denom().TrailingZeroBits()) != v.number.Denom().BitLen()-1 {
			r.fail(unsupported(v, "must be an integer or a binary fraction such as 0.25: validators disagree about others"))
		}
		return true
	default:
		return false
	}
	// In draft 4, exclusiveMinimum is a Boolean that amends minimum.
	if (v.name != twin || v.kind != boolean) && r.is(v, number, "a number") {
		flag := v.parent.members[twin]
		*bounds = append(*bounds, jsonlex.Bound{Value: v.number, Exclusive: v.name == twin || flag != nil && flag.text == "true"})
	}
	return true
}

func (r *reader) stringKeyword(n *node, v *value) (known bool) {
	switch v.name {
	case "minLength", "maxLength":
		r.limit(&n.length, v)
	case "pattern":
		if r.is(v, text, "a string") {
			r.pattern(n, v, v.text)
		}
	case "format", "contentEncoding":
		// zod has many formats of its own, and gives each a pattern that defines it.
		format := formats()[v.text]
		switch {
		case !r.is(v, text, "a string"):
		case format != nil && v.name == "format":
			n.format = format
		case format != nil && v.text == "base64":
			n.patterns = append(n.patterns, format)
		case !hasPattern(v.parent):
			r.fail(unsupported(v, "is %.40q, which cannot be enforced", v.text))
		}
	default:
		return false
	}
	return true
}

func hasPattern(schema *value) bool {
	all := schema.members["allOf"]
	return schema.members["pattern"] != nil || all != nil && slices.ContainsFunc(all.items, hasPattern)
}

func (r *reader) pattern(n *node, v *value, source string) {
	p, err := pattern.Parse(source, &r.budget)
	if err != nil {
		r.refusePattern(v, err)
		return
	}
	n.patterns = append(n.patterns, p)
}

// refusePattern names the keyword even if it is the one that has spent the budget.
func (r *reader) refusePattern(v *value, err error) {
	if r.err == nil {
		r.err = unsupported(v, "is refused: %v", err)
	}
}

func (r *reader) arrayKeyword(n *node, v *value) (known bool) {
	// Before draft 2020-12, a list under items is the prefix, and additionalItems is the rest.
	items := v.parent.members["items"]
	older := items != nil && items.kind == array
	switch {
	case v.name == "minItems", v.name == "maxItems":
		r.limit(&n.count, v)
	case v.name == "prefixItems" && !older, v.name == "items" && older:
		n.prefix = r.schemas(v)
	case v.name == "items", v.name == "additionalItems" && older:
		n.items = r.node(v)
	case v.name == "uniqueItems":
		n.unique = r.is(v, boolean, "a Boolean") && v.text == "true"
	default:
		return false
	}
	return true
}

func (r *reader) objectKeyword(n *node, v *value) (known bool) {
	switch v.name {
	case "minProperties", "maxProperties":
		r.limit(&n.size, v)
	case "properties":
		if n.names, n.properties = []string{}, map[string]*node{}; r.is(v, object, "an object") {
			for _, property := range v.items {
				n.names, n.properties[property.name] = append(n.names, property.name), r.node(property)
			}
		}
	case "patternProperties":
		if r.is(v, object, "an object") {
			for _, entry := range v.items {
				names := r.newNode(n.source)
				names.types, names.concerns = text, text
				if r.pattern(names, v, entry.name); len(names.patterns) > 0 {
					n.patterned = append(n.patterned, patterned{names, r.node(entry)})
				}
			}
		}
	case "required":
		if r.is(v, array, "a list of names") {
			for _, name := range v.items {
				if r.is(name, text, "a name") {
					n.required = append(n.required, name.text)
				}
			}
		}
	case "additionalProperties":
		n.additional = r.node(v)
	case "propertyNames":
		n.keys = r.node(v)
	case "discriminator":
		if name := v.members["propertyName"]; name != nil {
			v = name
		}
		if r.is(v, text, "a name, or have a propertyName") {
			n.discriminator = v.text
		}
	default:
		return false
	}
	return true
}
