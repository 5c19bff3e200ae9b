package serve

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/scoria-ml/scoria/oa/models"
)

// The most texts in one request, as in OpenAI's API.
const maxInputs = 2048

// input is a text, or else its token ids or an image, whichever is not nil.
type input struct {
	text  string
	ids   []int32
	image models.ImageSource
}

// inputs takes a required parameter that is a text, its ids, or a list of either. With readObject, an object may stand
// for a text too.
func (p *parameters) inputs(name string, readObject func(*parameters) input) (list []input) {
	const forms = " must be a string, a list of token ids, or a list of either; no list may be empty"
	p.require(name)
	read := func(path string, raw json.RawMessage) bool {
		one, ok := parseInput(raw)
		if readObject != nil && isObject(raw) {
			ok = true
			p.within(path, raw, func(p *parameters) { one = readObject(p) })
		}
		if ok {
			list = append(list, one)
		}
		return ok
	}
	raw := p.take(name)
	if raw == nil || read(name, raw) {
		return list
	}
	if isList(raw) {
		for path, element := range p.elements(name, raw, maxInputs) {
			if !read(path, element) {
				p.reject(name, forms)
			}
		}
	}
	if list == nil {
		p.reject(name, forms)
	}
	return list
}

func parseInput(raw json.RawMessage) (in input, ok bool) {
	if bytes.HasPrefix(raw, []byte(`"`)) {
		err := json.Unmarshal(raw, &in.text)
		return in, err == nil
	}
	// The decoder would read a null as the id 0.
	if len(raw) == 0 || bytes.ContainsAny(raw[1:], `n"[`) {
		return in, false
	}
	ok = decode(raw, &in.ids)
	return in, ok && len(in.ids) > 0
}

// checkIDs refuses text i of a parameter if the model could not read it.
func checkIDs(parameter string, i int, ids []int32, limit, vocabulary int) error {
	if len(ids) > limit {
		return tooLong(parameter, i, strconv.Itoa(len(ids)), limit)
	}
	for _, id := range ids {
		if id < 0 || int(id) >= vocabulary {
			return invalid(parameter, "[%d] has the token id %d, outside the model's vocabulary of %d", i, id, vocabulary)
		}
	}
	return nil
}

func tooLong(parameter string, i int, tokens string, limit int) error {
	fault := invalid(parameter, "[%d] has %s tokens, and the model reads at most %d", i, tokens, limit)
	fault.Code = "context_length_exceeded"
	return fault
}
