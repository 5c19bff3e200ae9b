package causal

import (
	"cmp"
	"context"
	"math/bits"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

// Piece is the next tokens of a text, for which it has reserved pages.
type Piece struct {
	*Sequence
	Count  int
	Wanted int // how many of the last ones' logits
	Row    int // set by Pass: the first of those among its result's
}

// Pass reads the pieces as one batch, and returns logits [row, vocabulary]. It must run in a Scope.
func (n *Network) Pass(pieces []*Piece) (*oa.Matrix, error) {
	rows, wanted, longest := 0, 0, 0
	for _, p := range pieces {
		rows, wanted, longest = rows+p.Count, wanted+p.Wanted, max(longest, p.read+p.Count)
	}
	if pages := pagesFor(longest); pages > n.passes.pages {
		n.passes.drop()
		n.passes.pages = min(max(1<<bits.Len(uint(pages-1)), leastTablePages), pagesFor(n.longest))
	}
	f := formFor(rows, max(wanted, len(pieces)), n.passes.pages)
	values := make([]int32, f.table(len(n.pools)))
	row, logit := 0, 0
	for span, p := range pieces {
		for i := range p.Count {
			values[row+i], values[f.rows+row+i], values[2*f.rows+row+i] = p.ids[p.read+i], int32(p.read+i), int32(len(p.ids))
		}
		copy(values[f.spans()+3*span:], []int32{int32(row), int32(p.Count), int32(p.read + p.Count)})
		for at, t := range p.tables {
			copy(values[f.table(at)+span*f.pages:][:f.pages], t.pages)
		}
		row += p.Count
		if p.Row = logit; f.wanted == f.rows {
			p.Row = row - p.Wanted
		}
		for i := row - p.Wanted; i < row; i, logit = i+1, logit+1 {
			values[f.places()+logit] = int32(i)
		}
	}
	// Other texts go on when one's context ends.
	results, err := inference(context.Background(), n.passes.planFor(n, f), oa.Chain(oa.FromSlice(n.engine, []int{len(values)}, values)))
	if err != nil {
		return nil, err
	}
	for _, p := range pieces {
		p.read += p.Count
	}
	return results[0], nil
}

// forward is what a pass's plan traces.
func (n *Network) forward(f form, batch *oa.Matrix) ([]*oa.Matrix, error) {
	guard(n.Model)
	part := func(start, rows, columns int) *oa.Matrix {
		return batch.Narrow(0, start, start+rows*columns).Reshape(rows, columns)
	}
	past := &attender{network: n, spans: part(f.spans(), f.wanted, 3)}
	for at := range n.pools {
		past.tables = append(past.tables, part(f.table(at), f.wanted, f.pages))
	}
	pass := nn.Pass{Positions: part(f.rows, 1, f.rows), Length: part(2*f.rows, 1, f.rows), Cache: past}
	if f.wanted < f.rows {
		pass.Wanted = batch.Narrow(0, f.places(), f.spans())
	}
	logits := n.Model.Forward(part(0, 1, f.rows), pass)
	if logits.Err() == nil && logits.Size(1) != f.wanted { // the model did not look at Wanted
		logits = logits.IndexSelect(pass.Wanted, 1)
	}
	logits = logits.Reshape(f.wanted, n.Vocabulary)
	return []*oa.Matrix{logits}, logits.Err()
}

// attender is the nn.Cache of a pass.
type attender struct {
	network *Network
	spans   *oa.Matrix
	tables  []*oa.Matrix
	next    int
}

func (a *attender) Attend(q, k, v *oa.Matrix, options oa.AttentionOptions) *oa.Matrix {
	n := a.network
	if a.next == len(n.layers) || n.layers[a.next] != layerOf(k, v, options, n.Context) {
		return oa.Chain(nil, cmp.Or(k.Err(), v.Err(), errChanged))
	}
	s, window := n.stores[a.next], n.layers[a.next].window
	a.next++
	var inputs []*tensor.Tensor
	for _, m := range []*oa.Matrix{q.Squeeze(0), k.Squeeze(0), v.Squeeze(0), s.keys, s.values, a.spans, a.tables[s.pool], options.Sinks} {
		if m != nil {
			inputs = append(inputs, (*tensor.Tensor)(m))
		}
	}
	result, err := tensor.Apply("oa.Attention", abi.OpPagedAttention, tensor.Reals(options.Scale, options.SoftCap).And(window), inputs...)
	return oa.Chain((*oa.Matrix)(result), err).Unsqueeze(0)
}

const (
	// A page table's width doubles from here, as texts grow.
	leastTablePages = 32
	// Each plan holds an arena, so only those used lately are kept.
	mostPlans = 32
)

// passes are the plans for the present stores and width of table.
type passes struct {
	pages int
	plans []formPlan // the latest is last
}

type formPlan struct {
	form
	*oa.Plan
}

func (p *passes) planFor(n *Network, f form) *oa.Plan {
	var found formPlan
	if i := slices.IndexFunc(p.plans, func(known formPlan) bool { return known.form == f }); i >= 0 {
		found = p.plans[i]
		p.plans = slices.Delete(p.plans, i, i+1)
	} else {
		found = formPlan{f, oa.Capture(func(in ...*oa.Matrix) ([]*oa.Matrix, error) { return n.forward(f, in[0]) })}
	}
	if p.plans = append(p.plans, found); len(p.plans) > mostPlans {
		_, p.plans = p.plans[0].Close(), slices.Delete(p.plans, 0, 1)
	}
	return found.Plan
}

func (p *passes) drop() {
	for _, plan := range p.plans {
		_ = plan.Close()
	}
	p.plans = nil
}
