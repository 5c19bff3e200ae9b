package ggufmodel

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// vocabularyFields returns a pointer to the field that holds each key.
func vocabularyFields(v *tokenizer.GGUF) map[string]any {
	fields := map[string]any{"tokenizer.chat_template": &v.ChatTemplate, "general.name": &v.Name, "general.architecture": &v.Architecture}
	fields["tokenizer.chat_template.tool_use"] = &v.ToolChatTemplate
	for key, field := range map[string]any{
		"model": &v.Model, "pre": &v.Pre, "tokens": &v.Tokens, "scores": &v.Scores, "token_type": &v.Types, "merges": &v.Merges,
		"bos_token_id": &v.BOS, "eos_token_id": &v.EOS, "eot_token_id": &v.EOT, "eom_token_id": &v.EOM,
		"unknown_token_id": &v.Unknown, "seperator_token_id": &v.Separator, "padding_token_id": &v.Padding, //nolint:misspell // as GGUF has it
		"add_bos_token": &v.AddBOS, "add_eos_token": &v.AddEOS,
		"add_space_prefix": &v.AddSpacePrefix, "remove_extra_whitespaces": &v.RemoveExtraWhitespaces,
		"normalizer.lowercase": &v.Lowercase, "normalizer.strip_accents": &v.StripAccents, "normalizer.nfc": &v.NFC,
		"precompiled_charsmap": &v.CharsMap, "token_type_count": &v.TypeCount,
	} {
		fields["tokenizer.ggml."+key] = field
	}
	return fields
}

func readVocabulary(metadata map[string]any) (v tokenizer.GGUF, err error) {
	fields := vocabularyFields(&v)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if metadata[key] == nil {
			continue
		}
		field, value := reflect.ValueOf(fields[key]).Elem(), reflect.ValueOf(metadata[key])
		if field.Kind() == reflect.Pointer {
			field.Set(reflect.New(field.Type().Elem()))
			field = field.Elem()
		}
		if value.Type() != field.Type() {
			return v, fmt.Errorf("%s must be of type %v, got %v", key, field.Type(), value.Type())
		}
		field.Set(value)
	}
	if len(v.Tokens) == 0 {
		return v, errors.New("the metadata lacks tokenizer.ggml.tokens")
	}
	return v, nil
}

func writeVocabulary(metadata map[string]any, v tokenizer.GGUF) {
	for key, field := range vocabularyFields(&v) {
		if value := reflect.ValueOf(field).Elem(); !value.IsZero() {
			metadata[key] = reflect.Indirect(value).Interface()
		}
	}
	if v.Model == "gpt2" && v.Merges == nil { // llama.cpp requires the key
		metadata["tokenizer.ggml.merges"] = []string{}
	}
}

// addSpecial fills the free places for special tokens with those that only the model's settings name.
func addSpecial(v *tokenizer.GGUF, begin, end []int32) {
	put := func(id int32, places ...**uint32) {
		if id < 0 || int(id) >= len(v.Tokens) || slices.ContainsFunc(places, func(p **uint32) bool { return *p != nil && **p == uint32(id) }) {
			return
		}
		if free := slices.IndexFunc(places, func(p **uint32) bool { return *p == nil }); free >= 0 {
			*places[free] = new(uint32(id))
		}
	}
	for _, id := range begin {
		put(id, &v.BOS)
	}
	for _, id := range end {
		put(id, &v.EOS, &v.EOT, &v.EOM)
	}
}
