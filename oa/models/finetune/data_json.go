package finetune

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// object is a JSON object whose keys match exactly. It remembers the first error in reading them.
type object struct {
	values map[string]json.RawMessage
	err    error
}

func objectOf(text []byte) *object {
	o := &object{}
	if err := json.Unmarshal(text, &o.values); errors.As(err, new(*json.SyntaxError)) {
		o.err = fmt.Errorf("it is not JSON, with one whole object on the line: %w", err)
	} else if o.values == nil {
		o.err = errors.New("it is not a JSON object")
	}
	return o
}

// has counts null as absent, since a table that is written as JSON has every key in every row.
func (o *object) has(key string) bool { return o.values[key] != nil && string(o.values[key]) != "null" }

func (o *object) fail(format string, args ...any) { o.err = cmp.Or(o.err, fmt.Errorf(format, args...)) }

func (o *object) read(key, kind string, into any) {
	if o.has(key) && json.Unmarshal(o.values[key], into) != nil {
		o.fail("%q must be %s", key, kind)
	}
}

func (o *object) text(key string) (s string) {
	o.read(key, "a string", &s)
	return s
}

// nested returns a value that may also come as a string of JSON.
func (o *object) nested(key string) []byte {
	if !o.has(key) {
		return nil
	} else if o.values[key][0] == '"' {
		return []byte(strings.TrimSpace(o.text(key)))
	}
	return o.values[key]
}

// each reads the objects in a list, which errors call by that name.
func (o *object) each(key, name string, read func(*object)) {
	var items []json.RawMessage
	if list := o.nested(key); len(list) > 0 && json.Unmarshal(list, &items) != nil {
		o.fail("%q must be a list", key)
	}
	for i, text := range items {
		item := objectOf(text)
		if read(item); item.err != nil {
			o.fail("%s %d: %w", name, i+1, item.err)
		}
	}
}

func readJSON(ctx context.Context, lines []string, c config) (records []record, _ error) {
	for at, line := range lines {
		if isBlank(line) {
			continue
		}
		o := objectOf([]byte(line))
		r := o.record(cmp.Or(c.TextColumn, "text"), cmp.Or(c.LabelColumn, "label"))
		if err := cmp.Or(o.err, ctx.Err()); err != nil {
			return nil, lineError{at + 1, err}
		}
		r.line = at + 1
		records = append(records, r)
	}
	return records, nil
}

func (o *object) record(textKey, labelKey string) (r record) {
	if o.has("messages") {
		return record{chat: o.conversation()}
	}
	if r.text = o.text(textKey); !o.has(textKey) {
		o.fail(`it has neither "messages" nor %q`, textKey)
	} else if isBlank(r.text) {
		o.fail("the text is empty")
	}
	label, labelled := o.values[labelKey]
	if !labelled {
		return r
	}
	if r.label = string(label); label[0] == '"' { // a number or a truth value is its own name
		r.label = strings.TrimSpace(o.text(labelKey))
	}
	if r.label == "" || strings.ContainsRune("[{n", rune(label[0])) {
		o.fail("%q must be one name or number", labelKey)
	}
	if o.has("text_pair") {
		r.pair = new(o.text("text_pair"))
	}
	return r
}
