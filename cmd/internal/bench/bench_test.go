package bench

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
)

func TestSelect(t *testing.T) {
	for _, c := range []struct{ patterns, want string }{
		{"sort gemm_256", "sort, gemm_256"},
		{"moe_* moe_e8", "moe_e8, moe_e64"},
		{"sweep/experts/8_*", "sweep/experts/8_even, sweep/experts/8_zipf, sweep/experts/8_half_idle, sweep/experts/8_one_busy"},
		{"sweep/x10", "sweep/x10/" + strings.ReplaceAll(names(kernels(1)), ", ", ", sweep/x10/")},
		{"", names(Table())},
		{"sweep", names(Sweep())},
	} {
		if got := names(enginetest.Must(Select(strings.Fields(c.patterns)...))); got != c.want {
			t.Errorf("Select(%s) = %s, want %s", c.patterns, got, c.want)
		}
	}
	for _, pattern := range []string{"gemm", "[", ""} {
		if _, err := Select("sort", pattern); err == nil || !strings.Contains(err.Error(), "gemm_256") {
			t.Errorf("Select(%q) should fail and list the choices, got %v", pattern, err)
		}
	}
}

// Each kind of workload at a small size: it computes something, and leaves nothing behind.
func TestStepsFreeTheirResults(t *testing.T) {
	small := []Workload{
		gemmStored(5, 6, 7, true, true), epilogue(5, 6, 7), chain(100), softmax(0, 4, 5), topK(2, 3, 9), sorting(50),
		normal(50), conv(1, 2, 5), moe(16, 8, 4, 4, 2), tinyAdd(), batched(oa.F16, 2, 3, 4, 5),
		brainProduct("A times B", []int{5, 6}, []int{6, 7}, oa.MatMul), brainGroups(12, 5, 6, 3),
	}
	small = append(small, modelWorkloads("tiny", modelShape{1, 256, 4, 2, 256, 300}, 3, 5)...)
	e := enginetest.Open(t, "cpu")
	for _, w := range append(small, gpuKernels(16)...) {
		t.Run(w.Summary, func(t *testing.T) {
			in := enginetest.Must(w.Open(t.Context(), e))
			answer := enginetest.Must(in.Answer())
			if largest := float64(slices.Max(answer)); largest == 0 || math.IsNaN(largest) {
				t.Errorf("the answer is %v", answer)
			}
			warm := e.Stats().LiveBytes
			if err := in.Step(); err != nil || e.Stats().LiveBytes != warm {
				t.Errorf("a step took live bytes from %d to %d, error %v", warm, e.Stats().LiveBytes, err)
			}
			if err := in.Close(); err != nil || e.Stats().LiveBytes != 0 {
				t.Errorf("Close left %d bytes, error %v", e.Stats().LiveBytes, err)
			}
		})
	}
}

func ExampleSelect() {
	workloads, _ := Select("gemm_odd")
	fmt.Printf("%s: %.2f GFLOP\n", workloads[0].Summary, workloads[0].Flops/1e9)
	// Output: A times B transposed, 1000x777x333: 0.52 GFLOP
}

func BenchmarkTable(b *testing.B) { benchmark(b, Table()) }

func BenchmarkSweep(b *testing.B) { benchmark(b, Sweep()) }

// benchmark uses the device that SCORIA_DEVICE names.
func benchmark(b *testing.B, workloads []Workload) {
	for _, w := range workloads {
		b.Run(strings.TrimPrefix(w.Name, "sweep/"), func(b *testing.B) {
			e := enginetest.Must(oa.NewEngine())
			defer e.Close()
			in := enginetest.Must(w.Open(b.Context(), e))
			step := func() {
				if err := in.Step(); err != nil {
					b.Fatal(err)
				}
			}
			step() // traces a plan, and compiles shaders
			for b.Loop() {
				step()
			}
			r := w.rates(b.Elapsed().Seconds() / float64(b.N))
			b.ReportMetric(r.Seconds*1e9, "ns/op")
			for unit, rate := range map[string]float64{"GFLOP/s": r.GFLOPs, "GB/s": r.GBs} {
				if rate > 0 {
					b.ReportMetric(rate, unit)
				}
			}
		})
	}
}
