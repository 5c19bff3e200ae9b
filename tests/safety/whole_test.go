package safety

import (
	"context"
	"fmt"
	"testing"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/optim"
)

// state returns all that a step may change.
func (tr *trainer) state() string {
	values := map[string]any{"seeds": tr.tokens.Engine().RNGState()}
	for name, m := range tr.optimiser.State() {
		values["optimiser "+name] = must(m.Bytes())
	}
	for name, w := range tr.weights {
		gradient := w.GradMatrix()
		bytes, _ := gradient.Bytes()
		values[name] = [][]byte{must(w.Bytes()), bytes}
		_ = gradient.Close()
	}
	return fmt.Sprint(values)
}

func TestACallThatFindsNoMemoryChangesNothing(t *testing.T) {
	backward := func(tr *trainer) *trainer { return must(tr, tr.loss(tr.tokens).Backward()) }
	// Each gets ready, and returns the call.
	calls := map[string]func(*trainer) func() error{
		"Backward": func(tr *trainer) func() error { return tr.loss(tr.tokens).Backward },
		"Step":     func(tr *trainer) func() error { return backward(tr).optimiser.Step },
		"ClipGradNorm": func(tr *trainer) func() error {
			backward(tr)
			return func() error { return errorOf(optim.ClipGradNorm(tr.weights, 0.01)) }
		},
		"Run": func(tr *trainer) func() error {
			// A sort takes working memory, here after the first write.
			large := must(oa.Zeros(tr.tokens.Engine(), []int{1 << 15}))
			tr.plan = oa.Capture(func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
				results, err := tr.update(in...)
				if tr.full {
					results = append(results, must(oa.TopK(large, 1<<14, 0)).Indices)
				}
				return results, err
			})
			must(tr.plan.Describe(tr.tokens))
			return func() error { return errorOf(tr.plan.Run(context.Background(), tr.tokens)) }
		},
	}
	eachRecipe(t, false, []oa.Option{oa.WithCacheLimit(0)}, func(t *testing.T, e *oa.Engine, r recipe) {
		inject := deviceFaults(e)
		for name, prepare := range calls {
			for spared, failed := 0, (name == "Run") == r.captured; failed; spared++ {
				must(oa.Scope(func() ([]*oa.Matrix, error) {
					tr := newTrainer(e, recipe{full: r.full})
					defer tr.close()
					call, before := prepare(tr), tr.state()
					inject(spared, always)
					err := call()
					inject(0, 0)
					if failed = err != nil; failed {
						expectKind(t, name, err, oa.ErrOutOfMemory)
					}
					if changed := tr.state() != before; changed == failed {
						t.Errorf("%s, with %d allocations spared: got %v, and a change is %v", name, spared, err, changed)
					}
					return nil, nil
				}))
			}
		}
	})
}
