package run

import (
	"context"
	"slices"
	"sync"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

// maxTraced is the most steps in a trace. It ends one, as a read does, where loops within loops would be unrolled.
const maxTraced = 20000

// tracing is the context of a trace, which serves many runs and so cannot be cancelled.
type tracing struct {
	context.Context //nolint:containedctx // it is one
	steps           int
	computed        map[string][]*Value // on the host
}

func newTracing() *tracing {
	return &tracing{Context: context.Background(), computed: map[string][]*Value{}}
}

// segment is a plan of the steps from one on, for values of certain shapes.
type segment struct {
	plan *oa.Plan

	// The first run sets these.
	mutex   sync.Mutex
	traced  bool
	end     int
	slots   []int    // of the values that later steps read
	outputs []*Value // those values, without their matrices
	results int
}

// runSegment returns the first step that it has not run.
func (g *Subgraph) runSegment(ctx context.Context, f frame, live []int, first int) (int, error) {
	var matrices []*oa.Matrix
	var signature []byte
	for _, slot := range live {
		signature = f[slot].appendSignature(signature)
		if v := f[slot]; v.isNumbers() && !v.isSmall() {
			m, err := v.Matrix(g.program.engine)
			if err != nil {
				return 0, err
			}
			matrices = append(matrices, m)
		}
	}
	key := planKey{g, first, string(signature)}
	entry := g.program.plans.lend(key, func() *segment { return g.newSegment(f, live, first) })
	defer g.program.plans.giveBack(entry)
	if err := entry.prepare(ctx, &g.program.plans, matrices); err != nil {
		return 0, err
	}
	var results []*oa.Matrix
	if entry.results > 0 {
		var err error
		if results, err = entry.plan.Run(ctx, matrices...); err != nil {
			return 0, err
		}
	}
	next := each(results)
	for i, slot := range entry.slots {
		f[slot] = entry.outputs[i].with(next, true)
	}
	return entry.end, nil
}

func (g *Subgraph) newSegment(f frame, live []int, first int) *segment {
	live = slices.Clone(live)
	given := make([]*Value, len(live))
	for i, slot := range live {
		switch v := f[slot]; {
		case !v.isNumbers():
			given[i] = outside
		case v.isSmall():
			given[i] = v
		default:
			given[i] = &Value{Elem: v.Elem, shape: v.shape}
		}
	}
	s := &segment{}
	s.plan = oa.Capture(func(standIns ...*oa.Matrix) ([]*oa.Matrix, error) {
		f, next := make(frame, len(g.lastUse)), each(standIns)
		for i, slot := range live {
			if f[slot] = outside; given[i] != outside {
				f[slot] = given[i].with(next, false)
			}
		}
		return s.trace(g, f, first)
	})
	return s
}

// trace may be called again for inputs that lie differently in memory, and then must end where it did.
func (s *segment) trace(g *Subgraph, f frame, first int) (results []*oa.Matrix, err error) {
	end, ctx := first, newTracing()
	for ; end < len(g.steps) && (!s.traced || end < s.end); end++ {
		if err := g.steps[end].run(ctx, g.program, f); needsHost(err) && !s.traced {
			break
		} else if err != nil {
			return nil, err
		}
	}
	slots := g.living(nil, f, g.firstSlot(first), g.firstSlot(end), end)
	outputs := make([]*Value, len(slots))
	for i, slot := range slots {
		if err := attempt(func() { results = f[slot].Matrices(results) }); err != nil {
			return nil, err
		}
		outputs[i] = f[slot].with(func() *oa.Matrix { return nil }, false)
	}
	if !s.traced {
		s.end, s.slots, s.outputs, s.results = end, slots, outputs, len(results)
	} else if len(results) != s.results {
		return nil, graph.Errorf(oa.ErrOutOfMemory, "there was no room to compute shapes on the host")
	}
	return results, nil
}
