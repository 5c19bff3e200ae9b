// Package generation holds what a model's generation_config.json says about the tokens that may follow a text.
package generation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/internal/pyjson"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
)

// Rules hold however tokens are drawn. The file's choice of how to draw them and how many is not among them: do_sample,
// temperature, top_k, top_p, min_p and the limits on length and time are each call's own.
type Rules struct {
	Begin, End []int32

	Penalty       float64   `json:"repetition_penalty" check:"optional"`
	NGram         int       `json:"no_repeat_ngram_size" check:"optional"`
	BadWords      [][]int32 `json:"bad_words_ids"`
	Suppressed    []int32   `json:"suppress_tokens"`
	FirstBanned   []int32   `json:"begin_suppress_tokens"`
	LeastLength   int       `json:"min_length" check:"optional"`
	LeastNew      *int      `json:"min_new_tokens"`
	Biases        []bias    `json:"sequence_bias"`
	samplingError error
}

// bias is added to the last token's logit where the text ends with the others.
type bias struct {
	tokens []int32
	amount float32
}

// UnmarshalJSON reads a list of the two.
func (b *bias) UnmarshalJSON(text []byte) error {
	return json.Unmarshal(text, &[2]any{&b.tokens, &b.amount})
}

// ReadTokens takes the begin and end tokens from config.json, and then from the file that prevails.
func (r *Rules) ReadTokens(config, own checkpoint.Settings) error {
	tokens := struct {
		Begin pyjson.OneOrMany[int32] `json:"bos_token_id"`
		End   pyjson.OneOrMany[int32] `json:"eos_token_id"`
	}{r.Begin, r.End}
	text, err := config.Within("text_config")
	err = cmp.Or(err, text.Read(&tokens), config.Read(&tokens))
	r.Begin, r.End = tokens.Begin, tokens.End
	if err = cmp.Or(err, own.Read(&tokens)); tokens.Begin != nil {
		r.Begin = tokens.Begin
	}
	if tokens.End != nil {
		r.End = tokens.End
	}
	return err
}

// Read takes the rules, and refuses those that are not implemented.
func (r *Rules) Read(s checkpoint.Settings, vocabulary int) error {
	r.samplingError = cmp.Or(
		s.Allow("typical_p", "1"), s.Allow("epsilon_cutoff", "0"), s.Allow("eta_cutoff", "0"), s.Allow("top_h", "1"))
	if err := cmp.Or(s.Read(r),
		s.Allow("num_beams", "1"), s.Allow("penalty_alpha", "0"), s.Allow("dola_layers"), s.Allow("guidance_scale", "1"),
		s.Allow("constraints"), s.Allow("force_words_ids"), s.Allow("forced_bos_token_id"), s.Allow("forced_eos_token_id"),
		s.Allow("encoder_repetition_penalty", "1"), s.Allow("encoder_no_repeat_ngram_size", "0"),
		s.Allow("exponential_decay_length_penalty"), s.Allow("stop_strings", "[]"), s.Allow("token_healing", "false"),
		s.Allow("watermarking_config"), s.Allow("cache_implementation", `"dynamic"`, `"dynamic_full"`, `"static"`, `"hybrid"`,
			`"hybrid_chunked"`, `"sliding_window"`, `"offloaded"`, `"offloaded_static"`, `"offloaded_hybrid"`, `"paged"`),
	); err != nil {
		return err
	}
	check := func(key string, tokens []int32) error {
		if len(tokens) == 0 || slices.Min(tokens) < 0 || int(slices.Max(tokens)) >= vocabulary {
			return fmt.Errorf("%s: each entry of %s needs token ids from 0 to %d", s.File, key, vocabulary-1)
		}
		return nil
	}
	var err error
	for _, word := range r.BadWords {
		err = cmp.Or(err, check("bad_words_ids", word))
	}
	for _, b := range r.Biases {
		err = cmp.Or(err, check("sequence_bias", b.tokens))
	}
	// A text must be able to end.
	r.BadWords = slices.DeleteFunc(r.BadWords, func(word []int32) bool { return len(word) == 1 && slices.Contains(r.End, word[0]) })
	return err
}
