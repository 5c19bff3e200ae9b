package serve

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
)

func isString(raw json.RawMessage) bool { return len(raw) > 0 && raw[0] == '"' }
func isList(raw json.RawMessage) bool   { return len(raw) > 0 && raw[0] == '[' }
func isObject(raw json.RawMessage) bool { return len(raw) > 0 && raw[0] == '{' }

// within reads a value as an object, and refuses any field of it that read leaves.
func (p *parameters) within(name string, raw json.RawMessage, read func(*parameters)) {
	inner := &parameters{prefix: p.prefix + name + ".", verdict: p.verdict}
	if !isObject(raw) || json.Unmarshal(raw, &inner.fields) != nil {
		p.reject(name, " must be an object, got %.40s", raw)
		return
	}
	read(inner)
	p.fail(inner.leftOver())
}

// object reads an optional parameter that is an object.
func (p *parameters) object(name string, read func(*parameters)) {
	if raw := p.take(name); raw != nil {
		p.within(name, raw, read)
	}
}

// objects reads an optional parameter that is a list of objects.
func (p *parameters) objects(name string, limit int, read func(*parameters)) {
	if raw := p.take(name); raw != nil {
		for path, element := range p.elements(name, raw, limit) {
			p.within(path, element, read)
		}
	}
}

// elements yields those of a list, each with its name, until there is a fault. It decodes one at a time, so that an
// overlong list is refused before it fills memory.
func (p *parameters) elements(name string, raw json.RawMessage, limit int) iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		if !isList(raw) {
			p.reject(name, " must be a list, got %.40s", raw)
		}
		list := json.NewDecoder(bytes.NewReader(raw))
		_, _ = list.Token() // the body has been parsed once
		for i := 0; p.fault == nil && list.More(); i++ {
			var element json.RawMessage
			if _ = list.Decode(&element); i == limit {
				p.reject(name, " has more than the limit of %d items", limit)
			} else if !yield(fmt.Sprintf("%s[%d]", name, i), element) {
				return
			}
		}
	}
}
