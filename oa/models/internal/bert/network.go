package bert

import (
	"cmp"
	"context"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/layer"
)

// Network is a loaded BERT. It is safe for concurrent use.
type Network struct {
	*Config
	BatchTokens int // the best size of a batch

	engine                   *oa.Engine
	words, places, firstType *oa.Matrix
	norm                     layer.Func
	blocks                   []block
	// Traced only for a full batch, with the weights as inputs, so that one arena serves all blocks and all calls.
	fusedRest *oa.Plan
}

type block struct {
	qkv  layer.Func
	rest []*oa.Matrix // the weight and the bias of each layer after attention, in order
}

// Close frees the plan. The weights have their own Close.
func (n *Network) Close() { _ = n.fusedRest.Close() }

// run is a stretch of a batch whose texts have one length.
type run struct{ firstRow, texts, length int }

// of returns the run's rows as [texts, length, inner...].
func (r run) of(rows *oa.Matrix, inner ...int) *oa.Matrix {
	return rows.Narrow(0, r.firstRow, r.firstRow+r.texts*r.length).View(append([]int{r.texts, r.length}, inner...)...)
}

// Encode returns a row for each text, which pool makes from the last hidden states [texts, length, width] of texts of
// one length. It must run in a Scope.
//
// The texts lie end to end, without padding: only attention and pooling need to know where one stops, and they take
// each run of equal lengths by itself. So sorted texts are the fastest, and no text affects another.
func (n *Network) Encode(ctx context.Context, texts [][]int32, pool func(*oa.Matrix) (*oa.Matrix, error)) (*oa.Matrix, error) {
	ids, positions, runs := lay(texts)
	withFiller := runs
	// A little filler costs less than running the batch unfused.
	if lacking := n.BatchTokens - len(ids); lacking > 0 && lacking <= n.BatchTokens/16 {
		withFiller = append(slices.Clip(runs), run{firstRow: len(ids), texts: lacking, length: 1})
		ids, positions = append(ids, make([]int32, lacking)...), append(positions, make([]int32, lacking)...)
	}
	x, err := n.embed(ids, positions)
	if err != nil {
		return nil, err
	}
	x, err = layer.Stack(ctx, x, len(n.blocks), func(i int, x *oa.Matrix) (*oa.Matrix, error) {
		return n.block(ctx, n.blocks[i], x, withFiller)
	})
	if err != nil {
		return nil, err
	}
	pooled := make([]*oa.Matrix, len(runs))
	for i, r := range runs {
		if pooled[i], err = pool(r.of(x, n.Width)); err != nil {
			return nil, err
		}
	}
	return oa.Concat(pooled, 0)
}

func lay(texts [][]int32) (ids, positions []int32, runs []run) {
	for _, text := range texts {
		if len(runs) == 0 || runs[len(runs)-1].length != len(text) {
			runs = append(runs, run{firstRow: len(ids), length: len(text)})
		}
		runs[len(runs)-1].texts++
		for position, id := range text {
			ids, positions = append(ids, id), append(positions, int32(position))
		}
	}
	return ids, positions, runs
}

func (n *Network) embed(ids, positions []int32) (*oa.Matrix, error) {
	return layer.Scoped(func() (*oa.Matrix, error) {
		both, err := oa.FromSlice(n.engine, []int{2, len(ids)}, slices.Concat(ids, positions))
		if err != nil {
			return nil, err
		}
		words, places := layer.Lookup(n.words, both.Narrow(0, 0, 1)), layer.Lookup(n.places, both.Narrow(0, 1, 2))
		err = cmp.Or(words.AddInPlace(n.firstType), words.AddInPlace(places))
		return n.norm(words), err
	})
}

func (n *Network) block(ctx context.Context, b block, x *oa.Matrix, runs []run) (*oa.Matrix, error) {
	attended, err := layer.Scoped(func() (*oa.Matrix, error) { return n.attend(b.qkv(x), runs) })
	if err != nil {
		return nil, err
	}
	in := append([]*oa.Matrix{x, attended}, b.rest...)
	var out []*oa.Matrix
	if x.Size(0) == n.BatchTokens {
		out, err = n.fusedRest.Run(ctx, in...)
	} else {
		out, err = n.rest(in...)
	}
	if err != nil {
		return nil, err
	}
	return out[0], nil
}

// rest is what follows attention. It takes the block's input, attention's result, and the block's rest.
func (n *Network) rest(in ...*oa.Matrix) ([]*oa.Matrix, error) {
	x, attended, w := in[0], in[1], in[2:]
	x = attended.Linear(w[0], w[1]).Add(x).LayerNorm(w[2], w[3], n.Epsilon)
	x = n.activation(x.Linear(w[4], w[5])).Linear(w[6], w[7]).Add(x).LayerNorm(w[8], w[9], n.Epsilon)
	return []*oa.Matrix{x}, x.Err()
}

// attend frees each run's result at once. Their sizes vary without end, and the pool keeps as many blocks of each size
// as were ever in use together.
func (n *Network) attend(qkv *oa.Matrix, runs []run) (*oa.Matrix, error) {
	headWidth := n.Width / n.Heads
	attention := func(r run) *oa.Matrix {
		heads := r.of(qkv, 3*n.Heads, headWidth)
		part := func(i int) *oa.Matrix { return heads.Narrow(2, i*n.Heads, (i+1)*n.Heads) }
		return part(0).Attention(part(1), part(2), oa.AttentionOptions{})
	}
	shape := []int{qkv.Size(0), n.Width}
	if err := qkv.Err(); err != nil {
		return nil, err
	} else if len(runs) == 1 {
		return oa.Reshape(attention(runs[0]), shape)
	}
	joined, err := oa.Zeros(n.engine, shape)
	for i := 0; i < len(runs) && err == nil; i++ {
		part := attention(runs[i])
		err = runs[i].of(joined, n.Heads, headWidth).CopyFrom(part)
		_ = part.Close()
	}
	return joined, err
}
