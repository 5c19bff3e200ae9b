package quant_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/quant"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func decoded(f quant.Format, blocks []byte) []float32 {
	values := make([]float32, len(blocks)/f.BlockBytes()*f.BlockLen())
	return must(values, quant.Decode(f, values, blocks))
}

func encoded(f quant.Format, values []float32) []byte {
	blocks := bytes.Repeat([]byte{0xff}, f.Bytes(len(values)))
	return must(blocks, quant.Encode(f, blocks, values))
}

func squaredError(f quant.Format, values []float32) (sum float64) {
	for i, x := range decoded(f, encoded(f, values)) {
		sum += math.Pow(float64(x)-float64(values[i]), 2)
	}
	return sum
}

func sample() []float32 { return decoded(quant.F16, must(os.ReadFile("testdata/sample.f16"))) }

func TestFormatsAgreeWithTheReferences(t *testing.T) {
	var seen []quant.Format
	for line := range bytes.Lines(must(os.ReadFile("testdata/formats.jsonl"))) {
		var want struct {
			Name, Blocks, Values string
			ID                   quant.Format
			Error                float64
		}
		must(0, json.Unmarshal(line, &want))
		f := must(quant.Parse(want.Name))
		seen = append(seen, f)
		if f != want.ID || f.String() != want.Name {
			t.Errorf("%s is %d, named %v, want %d", want.Name, f, f, want.ID)
		}
		if !slices.Equal(decoded(f, must(hex.DecodeString(want.Blocks))), decoded(quant.F32, must(hex.DecodeString(want.Values)))) {
			t.Errorf("%v decodes differently from Python's gguf", f)
		}
		got := squaredError(f, sample())
		t.Logf("%v: %.3f of llama.cpp's squared error", f, got/want.Error)
		if got > 1.01*want.Error {
			t.Errorf("%v has the squared error %g, and llama.cpp %g", f, got, want.Error)
		}
	}
	if slices.Sort(seen); !slices.Equal(seen, quant.Formats()) {
		t.Errorf("checked %v of %v", seen, quant.Formats())
	}
}

func TestAwkwardBlocksStayNear(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	blocks := map[string]func(i int) float64{
		"zero":       func(int) float64 { return 0 },
		"constant":   func(int) float64 { return 3 },
		"negative":   func(int) float64 { return -0.7 },
		"one spike":  func(i int) float64 { return float64(100 * (1 - min(i, 1))) },
		"positive":   func(int) float64 { return 5 + random.Float64() },
		"below zero": func(int) float64 { return -5 - random.Float64() },
		"small":      func(int) float64 { return 1e-4 * random.NormFloat64() },
		"large":      func(int) float64 { return 1e4 * random.NormFloat64() },
		"subnormal":  func(int) float64 { return 1e-42 * random.NormFloat64() },
		"uneven":     func(i int) float64 { return math.Pow(10, -float64(i/32*4)) * random.NormFloat64() },
	}
	for name, at := range blocks {
		values, squares := make([]float32, 256), 0.0
		for i := range values {
			values[i] = float32(at(i))
			squares += math.Pow(float64(values[i]), 2)
		}
		for _, f := range quant.Formats() {
			// Each bit of a code quarters the squared error. Scales take up to 0.7 of the bits.
			bits := min(8*float64(f.BlockBytes())/float64(f.BlockLen()), 8) - 0.7
			if got := squaredError(f, values); !(got <= 3*squares/math.Pow(4, bits)+1e-60) {
				t.Errorf("%v, %s: a squared error of %g in %g", f, name, got, squares)
			}
		}
	}
}

func TestMXFP4IsEncodedAgainWithoutLoss(t *testing.T) {
	if got := squaredError(quant.MXFP4, decoded(quant.MXFP4, encoded(quant.MXFP4, sample()))); got != 0 {
		t.Errorf("the squared error is %g", got)
	}
}

func TestRefusals(t *testing.T) {
	for _, f := range quant.Formats() {
		bad := []float64{math.NaN(), math.Inf(1), math.Inf(-1)}
		if f != quant.F32 && f != quant.MXFP4 {
			bad = append(bad, math.MaxFloat32)
		}
		if f != quant.F32 && f != quant.MXFP4 && f != quant.BF16 {
			bad = append(bad, -5e8)
		}
		for _, x := range bad {
			values := make([]float32, 256)
			values[77] = float32(x)
			if err := quant.Encode(f, make([]byte, f.Bytes(256)), values); !errors.Is(err, quant.ErrRange) {
				t.Errorf("%v of %g: %v", f, x, err)
			}
		}
	}
	_, unknown := quant.Parse("iq2_xs")
	for want, err := range map[string]error{
		"the format IQ2_XS is not supported":                   quant.Decode(17, nil, nil),
		"33 numbers do not fill blocks of Q4_0, which hold 32": quant.Decode(quant.Q4_0, make([]float32, 33), nil),
		"32 numbers take 18 bytes in Q4_0, not 17":             quant.Encode(quant.Q4_0, make([]byte, 17), make([]float32, 32)),
		`the format "iq2_xs" is not one of`:                    unknown,
	} {
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	values := sample()
	for _, f := range quant.Formats() {
		b.Run(f.String(), func(b *testing.B) {
			blocks := make([]byte, f.Bytes(len(values)))
			for b.Loop() {
				must(0, quant.Encode(f, blocks, values))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(values)), "ns/number")
		})
	}
}
