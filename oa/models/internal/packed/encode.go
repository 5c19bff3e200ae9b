package packed

import (
	"context"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

// row is a batch laid end to end. The matrix of it has a line for each of the four lists.
type row struct {
	ids, positions, types []int32
	starts                []int32 // of each token's text
	runs                  []run
	longest               int
}

func lay(texts []Text, room int) (r row) {
	for _, list := range []*[]int32{&r.ids, &r.positions, &r.types, &r.starts} {
		*list = make([]int32, 0, room)
	}
	for _, text := range texts {
		start, length := len(r.ids), len(text.IDs)
		if len(r.runs) == 0 || r.runs[len(r.runs)-1].length != length {
			r.runs = append(r.runs, run{start: start, length: length})
		}
		r.runs[len(r.runs)-1].texts++
		r.longest = max(r.longest, length)
		for position := range length {
			r.positions, r.starts = append(r.positions, int32(position)), append(r.starts, int32(start))
		}
		r.ids = append(r.ids, text.IDs...)
		r.types = append(append(r.types, text.Types...), make([]int32, length-len(text.Types))...)
	}
	return r
}

// filled adds tokens that no text sees.
func (r row) filled(count int) row {
	start, zeros := len(r.ids), make([]int32, count)
	r.runs = append(slices.Clip(r.runs), run{start: start, texts: count, length: 1})
	r.ids, r.positions, r.types = append(r.ids, zeros...), append(r.positions, zeros...), append(r.types, zeros...)
	r.starts = append(r.starts, slices.Repeat([]int32{int32(start)}, count)...)
	return r
}

// Encode returns the rows of each text, in order. It must run in [Inference].
//
// Only attention and pooling need to know where a text stops, so no text affects another. Pooling takes each run of
// equal lengths by itself, which makes sorted texts the fastest.
func (n *Network) Encode(ctx context.Context, texts []Text, pool Pool) (*oa.Matrix, error) {
	r := lay(texts, n.BatchTokens)
	runs := r.runs
	size, planned := n.plannedSize(len(r.ids))
	if planned && size > len(r.ids) {
		r = r.filled(size - len(r.ids))
	}
	hidden, err := n.read(ctx, r, planned)
	if err != nil {
		return nil, err
	}
	pooled := make([]*oa.Matrix, len(runs))
	for i, r := range runs {
		pooled[i] = pool(r.of(hidden))
	}
	return oa.Concat(pooled, 0)
}

// plannedSize returns the size of the plan that takes so many tokens, if one does. A little filler costs less than
// running a batch unfused, but each size is traced and keeps an arena. All but the last batch of a call are over half
// full, and most models read at most 512 tokens.
func (n *Network) plannedSize(tokens int) (size int, planned bool) {
	if n.whole == nil {
		return n.BatchTokens, tokens <= n.BatchTokens && tokens >= n.BatchTokens-n.BatchTokens/16
	}
	const step, most = 64, 512
	return (tokens + step - 1) / step * step, tokens > n.BatchTokens/2 && tokens <= most
}

// read returns the hidden states. The CPU's attention finds the texts in a mask, and spends nothing on the pairs that
// it hides. There the layout is data, and a whole model can be one plan. Elsewhere each run is attended by itself.
func (n *Network) read(ctx context.Context, r row, planned bool) (*oa.Matrix, error) {
	lines, err := oa.FromSlice(n.engine, []int{4, len(r.ids)}, slices.Concat(r.ids, r.positions, r.types, r.starts))
	if err != nil {
		return nil, err
	}
	switch {
	case n.whole == nil:
		model := n.Model
		if planned {
			model = n.tails.fuse(ctx, model)
		}
		return forward(model, lines, nn.Pass{Longest: r.longest, Cache: &separator{ctx, r.runs, r.longest}})
	case planned:
		results, err := n.whole.Run(ctx, lines)
		if err != nil {
			return nil, err
		}
		return results[0], nil
	}
	pass := nn.Pass{Cache: &separator{ctx: ctx, runs: []run{{texts: 1, length: len(r.ids)}}}}
	if r.longest < len(r.ids) {
		pass.Mask = sameText(lines)
	}
	return forward(n.Model, lines, pass)
}

func (n *Network) traceWhole(in ...*oa.Matrix) ([]*oa.Matrix, error) {
	n.guard()
	hidden, err := forward(n.Model, in[0], nn.Pass{Mask: sameText(in[0])})
	return []*oa.Matrix{hidden}, err
}

func sameText(lines *oa.Matrix) *oa.Matrix {
	starts := lines.Narrow(0, 3, 4)
	return starts.Eq(starts.Permute(1, 0))
}

func forward(model nn.SequenceLayer, lines *oa.Matrix, pass nn.Pass) (*oa.Matrix, error) {
	tokens := lines.Narrow(0, 0, 1)
	pass.Positions, pass.Types = lines.Narrow(0, 1, 2), lines.Narrow(0, 2, 3)
	hidden := model.Forward(tokens, pass)
	return hidden, checkHidden(hidden, tokens)
}
