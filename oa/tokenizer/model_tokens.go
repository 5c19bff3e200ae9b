package tokenizer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/pyjson"
)

const (
	extraKey      = "extra_special_tokens"
	additionalKey = "additional_special_tokens" // its older name
)

// The special tokens that every tokenizer may name, in the order in which new ones are numbered.
var standardKeys = []string{"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"}

// tokenSpec is a token in a settings file: a string, which is special, or an object with its flags.
type tokenSpec struct {
	addedToken
	Normalized *bool `json:"normalized"` // if absent, unless it is special
}

func specialToken(content string) tokenSpec {
	return tokenSpec{addedToken: addedToken{Content: content, Special: true}}
}

func (s *tokenSpec) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		s.Special = true
		return json.Unmarshal(text, &s.Content)
	}
	type fields tokenSpec
	return json.Unmarshal(text, (*fields)(s))
}

func (s tokenSpec) token() addedToken {
	token := s.addedToken
	token.ID, token.Normalized = 0, orElse(s.Normalized, !s.Special)
	return token
}

// namedTokens are the special tokens of the settings.
type namedTokens struct {
	byKey map[string]tokenSpec
	first []string // the keys of the file's top level, whose new tokens are numbered before those of an object
	extra []tokenSpec
}

func (n namedTokens) content(key string) string { return n.byKey[key].Content }

func (n namedTokens) hasKeyFor(content string) bool {
	for _, token := range n.byKey {
		if token.Content == content {
			return true
		}
	}
	return false
}

// stripBeforeMask has the mask take the spaces before it, unless the settings give it flags of its own.
func (n namedTokens) stripBeforeMask() {
	if mask := n.byKey["mask_token"]; mask.Normalized == nil {
		mask.StripLeft = true
		n.byKey["mask_token"] = mask
	}
}

func (n namedTokens) inOrder() (tokens []tokenSpec) {
	for _, key := range slices.Concat(standardKeys, n.first, slices.Sorted(maps.Keys(n.byKey))) {
		tokens = append(tokens, n.byKey[key])
	}
	return append(tokens, n.extra...)
}

func (k keywords) renameAdditional() {
	if k[additionalKey] != nil && slices.Contains([]string{"", "null", "[]", "{}"}, string(bytes.Join(bytes.Fields(k[extraKey]), nil))) {
		k[extraKey] = k[additionalKey]
		delete(k, additionalKey)
	}
}

// namedTokens takes each token that the settings leave out from the class.
func (m *modelFiles) namedTokens(class class) (namedTokens, error) {
	n := namedTokens{byKey: map[string]tokenSpec{}}
	if pad := m.config.Padding.Token; pad != "" && class.rebuild == nil {
		n.byKey["pad_token"] = specialToken(pad)
	}
	for key, content := range class.tokens {
		n.byKey[key] = specialToken(content)
	}
	for key, value := range m.keys {
		if slices.Contains(standardKeys, key) || strings.HasSuffix(key, "_token") && (value[0] == '"' || value[0] == '{') {
			var token tokenSpec
			if err := pyjson.Decode(settingsFile+": "+key, value, &token); err != nil {
				return n, err
			}
			n.byKey[key] = token
		}
	}
	n.first = slices.Sorted(maps.Keys(n.byKey))
	for _, key := range []string{"model_specific_special_tokens", extraKey} {
		var err error
		if value := m.keys[key]; bytes.HasPrefix(value, []byte("{")) {
			err = pyjson.Decode(settingsFile+": "+key, value, &n.byKey)
		} else if value != nil {
			err = pyjson.Decode(settingsFile+": "+key, value, &n.extra)
		}
		if err != nil {
			return n, err
		}
	}
	for i := range n.extra {
		n.extra[i].Special = true
	}
	return n, nil
}

// readOlderFiles reads special_tokens_map.json and added_tokens.json, which count only without an added_tokens_decoder.
func (m *modelFiles) readOlderFiles(given keywords) (map[int32]tokenSpec, error) {
	var special keywords
	var added map[string]int32
	if err := cmp.Or(m.decodeOptional("special_tokens_map.json", &special), m.decodeOptional("added_tokens.json", &added)); err != nil {
		return nil, err
	}
	for key, value := range special {
		var before, more []json.RawMessage
		if key == extraKey && json.Unmarshal(m.keys[key], &before) == nil && json.Unmarshal(value, &more) == nil {
			value, _ = json.Marshal(append(before, more...)) // of valid JSON
		}
		if given[key] == nil {
			m.keys[key] = value
		}
	}
	named, err := m.namedTokens(class{})
	if m.keys[extraKey] == nil {
		m.keys.renameAdditional()
	}
	listed := map[int32]tokenSpec{}
	for content, id := range added {
		isNamed := slices.ContainsFunc(named.inOrder(), func(s tokenSpec) bool { return s.Content == content })
		listed[id] = tokenSpec{addedToken: addedToken{Content: content, Special: isNamed}}
	}
	for _, token := range m.config.AddedTokens {
		listed[token.ID] = tokenSpec{token, &token.Normalized}
	}
	return listed, err
}

// addTokens adds the listed tokens by their ids, or changes their flags, and then the named ones that are still missing.
func (c *config) addTokens(listed map[int32]tokenSpec, named namedTokens) {
	places := map[string]int{}
	for i := range c.AddedTokens {
		c.AddedTokens[i].ID, places[c.AddedTokens[i].Content] = 0, i
	}
	add := func(spec tokenSpec, replace bool) {
		at, present := places[spec.Content]
		if present && (!replace || c.AddedTokens[at] == spec.token()) {
			return
		}
		if !present {
			at, places[spec.Content] = len(c.AddedTokens), len(c.AddedTokens)
			c.AddedTokens = append(c.AddedTokens, addedToken{})
		}
		spec.Special = spec.Special || named.hasKeyFor(spec.Content)
		token := spec.token()
		token.Special = token.Special || c.AddedTokens[at].Special // which is never taken back
		c.AddedTokens[at] = token
	}
	for _, id := range slices.Sorted(maps.Keys(listed)) {
		add(listed[id], true)
	}
	for _, spec := range named.inOrder() {
		add(spec, false)
	}
}
