package causal

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

func loadFixture(t *testing.T, e *oa.Engine, name string) *Network {
	t.Helper()
	folder := filepath.Join("../../testdata", name)
	config := enginetest.Must(Parse(enginetest.Must(os.ReadFile(filepath.Join(folder, "config.json")))))
	file := enginetest.Must(safetensors.Open(filepath.Join(folder, "model.safetensors")))
	defer file.Close()
	w := checkpoint.NewWeights(t.Context(), e, file)
	n := Load(config, w)
	if w.Err() != nil {
		t.Fatal(w.Err())
	}
	return n
}

// The tests of package models compare Prefill with transformers.
func TestStepsMatchPrefillAndTraceOncePerCapacity(t *testing.T) {
	const prompt, total = leastCapacity - 3, leastCapacity + 3
	ids := make([]int32, total)
	for i := range ids {
		ids[i] = int32(i * 37 % 256)
	}
	for _, fixture := range []string{"gpt2", "qwen3_moe"} {
		t.Run(fixture, func(t *testing.T) {
			enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
				n, traces := loadFixture(t, e, fixture), 0
				n.step = oa.Capture(func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
					traces++
					return n.traceStep(in...)
				})
				want := enginetest.Must(n.NewSequence().Prefill(t.Context(), ids, total))
				for range 2 {
					s := n.NewSequence()
					enginetest.Must(s.Prefill(t.Context(), ids[:prompt], 1))
					for i := prompt; i < total; i++ {
						got := enginetest.Must(s.Step(t.Context(), ids[i]))
						if d := enginetest.Must(got.Sub(want.Narrow(0, i, i+1)).Abs().Max(-1).Item()); d > 1e-4 || math.IsNaN(d) {
							t.Errorf("the logits at position %d differ by %g", i, d)
						}
					}
				}
				if traces != 2 {
					t.Errorf("traced %d times for two sizes of cache", traces)
				}
			})
		})
	}
}
