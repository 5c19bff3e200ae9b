package bert

import (
	"context"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/layer"
)

// Network is a loaded BERT. It is safe for concurrent use.
type Network struct {
	*Config
	engine                   *oa.Engine
	words, places, firstType *oa.Matrix
	norm                     layer.Func
	blocks                   []block
}

type block struct{ qkv, out, attentionNorm, up, down, outputNorm layer.Func }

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
	x, runs, err := n.embed(texts)
	if err != nil {
		return nil, err
	}
	x, err = layer.Stack(ctx, x, len(n.blocks), func(i int, x *oa.Matrix) (*oa.Matrix, error) {
		b := n.blocks[i]
		attended, err := n.attend(b.qkv(x), runs)
		if err != nil {
			return nil, err
		}
		x = b.attentionNorm(b.out(attended).Add(x))
		return b.outputNorm(b.down(n.activation(b.up(x))).Add(x)), nil
	})
	if err != nil {
		return nil, err
	}
	return eachRun(runs, func(r run) (*oa.Matrix, error) { return pool(r.of(x, n.Width)) })
}

func (n *Network) embed(texts [][]int32) (*oa.Matrix, []run, error) {
	var ids, positions []int32
	var runs []run
	for _, text := range texts {
		if len(runs) == 0 || runs[len(runs)-1].length != len(text) {
			runs = append(runs, run{firstRow: len(ids), length: len(text)})
		}
		runs[len(runs)-1].texts++
		for position, id := range text {
			ids, positions = append(ids, id), append(positions, int32(position))
		}
	}
	both, err := oa.FromSlice(n.engine, []int{2, len(ids)}, append(ids, positions...))
	if err != nil {
		return nil, nil, err
	}
	words, places := layer.Lookup(n.words, both.Narrow(0, 0, 1)), layer.Lookup(n.places, both.Narrow(0, 1, 2))
	return n.norm(words.Add(n.firstType).Add(places)), runs, nil
}

func (n *Network) attend(qkv *oa.Matrix, runs []run) (*oa.Matrix, error) {
	return eachRun(runs, func(r run) (*oa.Matrix, error) {
		heads := r.of(qkv, 3*n.Heads, n.Width/n.Heads)
		part := func(i int) *oa.Matrix { return heads.Narrow(2, i*n.Heads, (i+1)*n.Heads) }
		return oa.Reshape(part(0).Attention(part(1), part(2), oa.AttentionOptions{}), []int{r.texts * r.length, n.Width})
	})
}

// eachRun joins the rows that f makes of each run.
func eachRun(runs []run, f func(run) (*oa.Matrix, error)) (*oa.Matrix, error) {
	parts := make([]*oa.Matrix, len(runs))
	for i, r := range runs {
		var err error
		if parts[i], err = f(r); err != nil {
			return nil, err
		}
	}
	if len(parts) == 1 {
		return parts[0], nil
	}
	return oa.Concat(parts, 0)
}
