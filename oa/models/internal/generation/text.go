package generation

import (
	"cmp"
	"slices"

	"github.com/scoria-ml/scoria/oa"
)

// never is the logit of a token that may not be drawn. It is finite, and so is the sum of a whole vocabulary's.
const never = -1e30

// Text applies the rules to one text as it grows.
type Text struct {
	*Rules
	prompt    int
	ignoreEnd bool
	penalty   float64
	counted   int // how many tokens are in seen
	seen      map[int32]bool
	distinct  []int32
}

// Start begins a text with a prompt of that length. A penalty other than zero replaces the file's. It fails if tokens are
// to be sampled in a way that the file amends.
func (r *Rules) Start(prompt int, sampling, ignoreEnd bool, penalty float64) (*Text, error) {
	if sampling && r.samplingError != nil {
		return nil, r.samplingError
	}
	return &Text{Rules: r, prompt: prompt, ignoreEnd: ignoreEnd, penalty: cmp.Or(penalty, r.Penalty, 1), seen: map[int32]bool{}}, nil
}

// Adjust changes in place the logits [1, vocabulary] that follow the text. It must run in a Scope, and does no work for a
// model without rules.
func (t *Text) Adjust(logits *oa.Matrix, text []int32) error {
	biased, amounts := t.biases(text)
	return cmp.Or(
		change(logits, biased, func(x *oa.Matrix) *oa.Matrix {
			return x.Add(oa.Chain(oa.FromF32On(x.Engine(), x.Shape(), amounts)))
		}),
		change(logits, t.penalised(text), func(x *oa.Matrix) *oa.Matrix {
			return x.Lt(x.FullLike(0)).Where(x.Scale(t.penalty), x.DivScalar(t.penalty))
		}),
		change(logits, t.banned(text, logits.Size(1)), func(x *oa.Matrix) *oa.Matrix { return x.FullLike(never) }),
	)
}

// change maps the logits of some tokens, as a column.
func change(logits *oa.Matrix, tokens []int32, f func(*oa.Matrix) *oa.Matrix) error {
	if len(tokens) == 0 {
		return nil
	}
	column, indices := logits.View(logits.Size(1), 1), oa.Chain(oa.FromSlice(logits.Engine(), []int{len(tokens)}, tokens))
	return column.SetRows(indices, f(column.Gather(indices)))
}

// completes reports whether the last of the tokens would make the text end with them all.
func completes(text, tokens []int32) bool {
	return len(tokens) <= len(text) && slices.Equal(text[len(text)-len(tokens)+1:], tokens[:len(tokens)-1])
}

func (t *Text) biases(text []int32) (tokens []int32, amounts []float32) {
	if len(t.Biases) == 0 {
		return nil, nil
	}
	sums := map[int32]float32{}
	for _, b := range t.Biases {
		if completes(text, b.tokens) {
			sums[b.tokens[len(b.tokens)-1]] += max(b.amount, never)
		}
	}
	for token, sum := range sums {
		tokens, amounts = append(tokens, token), append(amounts, sum)
	}
	return tokens, amounts
}

func (t *Text) penalised(text []int32) []int32 {
	if t.penalty == 1 {
		return nil
	}
	for _, token := range text[t.counted:] {
		if !t.seen[token] {
			t.seen[token], t.distinct = true, append(t.distinct, token)
		}
	}
	t.counted = len(text)
	return t.distinct
}

func (t *Text) banned(text []int32, vocabulary int) []int32 {
	tokens := slices.Clone(t.Suppressed)
	if len(text) == t.prompt {
		tokens = append(tokens, t.FirstBanned...)
	}
	least := t.LeastLength
	if t.LeastNew != nil {
		least = t.prompt + *t.LeastNew
	}
	if len(text) < least && !t.ignoreEnd {
		tokens = append(tokens, t.End...)
	}
	for _, word := range t.BadWords {
		if completes(text, word) {
			tokens = append(tokens, word[len(word)-1])
		}
	}
	for start := 0; t.NGram > 0 && start+t.NGram <= len(text); start++ {
		if gram := text[start : start+t.NGram]; completes(text, gram) {
			tokens = append(tokens, gram[t.NGram-1])
		}
	}
	return slices.DeleteFunc(tokens, func(token int32) bool { return token < 0 || int(token) >= vocabulary })
}
