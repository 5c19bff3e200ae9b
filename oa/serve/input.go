package serve

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"
)

// The most texts in one request, as in OpenAI's API.
const maxInputs = 2048

// input is a text, or its token ids if those are not nil.
type input struct {
	text string
	ids  []int32
}

// inputs takes a required parameter in any of its four forms.
func (p *parameters) inputs(name string) []input {
	raw := p.take(name)
	if raw == nil {
		p.fail(refuse(http.StatusBadRequest, "missing_required_parameter", "%s is required", name).about(name))
		return nil
	}
	if one, ok := parseInput(raw); ok {
		return []input{one}
	}
	// One element at a time, so that an overlong list is refused before it fills memory.
	var list []input
	elements := json.NewDecoder(bytes.NewReader(raw))
	for opening, _ := elements.Token(); opening == json.Delim('[') && elements.More(); {
		var element json.RawMessage
		_ = elements.Decode(&element) // the body has been parsed once
		one, ok := parseInput(element)
		if !ok {
			list = nil
			break
		}
		if list = append(list, one); len(list) > maxInputs {
			p.fail(invalid(name, " has more than the limit of %d texts", maxInputs))
			break
		}
	}
	if list == nil {
		p.fail(invalid(name, " must be a string, a list of token ids, or a list of either; no list may be empty"))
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
