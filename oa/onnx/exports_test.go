package onnx_test

import (
	"cmp"
	"flag"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

var (
	exports      = flag.String("exports", "", "a folder that scripts/models/onnx_exports.py has filled")
	exportDevice = flag.String("export-device", "cpu", "where those run")
)

// largestGap returns the largest difference from ONNX Runtime over a model's cases, and the largest root mean square of
// an output's differences.
func largestGap(t *testing.T, e *oa.Engine, folder string) (gap, rms float64) {
	t.Helper()
	m, err := onnx.Load(e, filepath.Join(folder, "model.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	cases := enginetest.Must(filepath.Glob(filepath.Join(folder, "*.in.safetensors")))
	if len(cases) == 0 {
		t.Fatal("there is no case")
	}
	if e.Device().Spec() != "cpu" {
		cases = cases[len(cases)-1:] // each has shaders of its own
	}
	for _, path := range cases {
		got, err := m.Run(t.Context(), enginetest.Must(safetensors.Load(e, path)))
		if err != nil {
			t.Fatal(err)
		}
		for name, want := range enginetest.Must(safetensors.Load(e, strings.TrimSuffix(path, "in.safetensors")+"out.safetensors")) {
			if !slices.Equal(got[name].Shape(), want.Shape()) || got[name].DType() != want.DType() {
				t.Fatalf("%s is %v %v, want %v %v", name, got[name].DType(), got[name].Shape(), want.DType(), want.Shape())
			}
			own := enginetest.Must(got[name].ReadF32())
			var squares float64
			for i, x := range enginetest.Must(want.ReadF32()) {
				difference := math.Abs(float64(own[i] - x))
				gap, squares = max(gap, difference), squares+difference*difference
			}
			rms = max(rms, math.Sqrt(squares/float64(max(len(own), 1))))
		}
	}
	return gap, rms
}

func TestExportsAgreeAndUseFusedKernels(t *testing.T) {
	transformer := []string{"Attention", "LayerNorm", "GELU"}
	for name, fused := range map[string][]string{
		"bert-opset14": transformer, "bert-sdpa": transformer, "bert-dynamo": transformer,
		"gpt2": {"Attention", "LayerNorm", "GELUTanh"}, "convolutions": {"PackedConv"},
	} {
		t.Run(name, func(t *testing.T) {
			enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
				if e.Device().Spec() != "cpu" && name != "bert-dynamo" {
					return // it would add only the time to compile its shaders
				}
				_ = e.StartProfile()
				if gap, _ := largestGap(t, e, filepath.Join("testdata", "exports", name)); !(gap <= 1e-5) {
					t.Errorf("the answers differ by %g", gap)
				}
				kernels := enginetest.Must(e.StopProfile()).String()
				for _, op := range fused {
					if !strings.Contains(kernels, op) {
						t.Errorf("no kernel is %s:\n%s", op, kernels)
					}
				}
			})
		})
	}
}

// bounds are those other than 1e-4. In Whisper's encoder, ONNX Runtime is itself 4e-4 from the F64 answer, and PyTorch 8e-4.
// A dynamically quantised model rounds its activations, and once a last bit moves one code, all later layers round
// otherwise. So ONNX Runtime's own answers, with and without its optimiser, are 0.48 apart on the largest case.
var bounds = map[string]float64{"minilm-quantized": 1, "whisper-encoder": 1e-3, "whisper-encoder-dynamo": 1e-3}

// mostRMS is about what quantising costs ONNX Runtime itself: its answers are 0.04 to 0.08 from the F32 model's.
const mostRMS = 0.05

func TestRealExports(t *testing.T) {
	if *exports == "" {
		t.Skip("make check-onnx gives -exports")
	}
	for _, path := range enginetest.Must(filepath.Glob(filepath.Join(*exports, "*", "model.onnx"))) {
		name := filepath.Base(filepath.Dir(path))
		t.Run(name, func(t *testing.T) {
			gap, rms := largestGap(t, enginetest.Open(t, *exportDevice), filepath.Dir(path))
			if t.Logf("differs by %.2g, with a root mean square of %.2g", gap, rms); !(gap <= cmp.Or(bounds[name], 1e-4) && rms <= mostRMS) {
				t.Fail()
			}
		})
	}
}
