package tenzr_test

import (
	"encoding/json"
	"flag"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

var everyAnswer = flag.Bool("every-answer", false, "compare all of JAX's answers on Vulkan too")

// The programs and stacks here are those of testdata/transform_answers.py.

type (
	arrays  = []array
	program = func(...array) array
)

func wave(e *oa.Engine, shape ...int) array {
	count := 1
	for _, extent := range shape {
		count *= extent
	}
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(math.Sin(float64(i+1) * 1.3))
	}
	return tenzr.FromSlice(e, shape, values)
}

func total(x array) array { return plax.ReduceSum(x, nil, false) }

func ramp(x array) array {
	if x.Err() != nil {
		return x
	}
	return total(plax.Mul(x, wave(x.Engine(), x.Shape()...)))
}

func at(x array, i int) array {
	start, limit := make([]int, x.Rank()), x.Shape()
	start[0], limit[0] = i, i+1
	return plax.Reshape(plax.Slice(x, start, limit, nil), limit[1:])
}

func apply(w, h array) array            { return plax.DotGeneral(w, h, []int{1}, []int{0}, nil, nil) }
func times(x, scalar array) array       { return plax.Mul(x, plax.BroadcastInDim(scalar, x.Shape(), nil)) }
func plus(x array, value float64) array { return plax.Add(x, tenzr.FullLike(x, value)) }

func mustScan(f func(carry, x arrays) (next, y arrays), init, xs arrays, o tenzr.ScanOptions) (carry, ys arrays) {
	carry, ys, err := tenzr.Scan(f, init, xs, o)
	return carry, enginetest.Must(ys, err)
}

var bent = tenzr.CustomVJP(
	func(in ...array) (results, residuals arrays) {
		return arrays{plax.Mul(in[0], in[1]), plax.Sin(in[0])}, arrays{in[0], plax.Tanh(in[1])}
	},
	func(saved, g arrays) arrays {
		return arrays{plax.Add(plax.Mul(g[0], saved[1]), g[1]), plax.Mul(g[0], plax.Mul(saved[0], saved[0]))}
	})

func recurrence(reverse bool) program {
	return func(in ...array) array {
		e := in[0].Engine()
		carry, ys := mustScan(func(carry, x arrays) (next, y arrays) {
			h := plax.Tanh(plax.Add(apply(in[0], carry[0]), x[0]))
			return arrays{h, plus(carry[1], 1)}, arrays{times(h, plax.ConvertElementType(carry[1], oa.F32))}
		}, arrays{wave(e, 3), tenzr.Scalar(e, oa.I32, 0)}, in[1:], tenzr.ScanOptions{Reverse: reverse})
		return plax.Add(ramp(carry[0]), ramp(ys[0]))
	}
}

func guarded(w, row array) array {
	return first(tenzr.Cond(plax.Gt(at(row, 0), tenzr.Scalar(w.Engine(), oa.F32, 0)),
		func(r ...array) arrays { return arrays{times(apply(w, r[0]), plax.Sqrt(at(r[0], 0)))} },
		func(r ...array) arrays { return arrays{times(at(w, 0), plax.Log(plax.Neg(at(r[0], 0))))} }, row))
}

var programs = map[string]program{
	"scan": recurrence(false), "reverse": recurrence(true),
	"cond": func(in ...array) array { return ramp(guarded(in[0], at(in[1], 0))) },
	"nested": func(in ...array) array {
		carry, _ := mustScan(func(h, x arrays) (next, y arrays) {
			return mustScan(func(c, _ arrays) (next, y arrays) { return arrays{plax.Sin(apply(in[0], c[0]))}, nil },
				arrays{plax.Add(h[0], guarded(in[0], x[0]))}, nil, tenzr.ScanOptions{Length: 2})
		}, arrays{wave(in[0].Engine(), 3)}, in[1:], tenzr.ScanOptions{})
		return ramp(carry[0])
	},
	"switch": func(in ...array) array {
		corner := at(at(in[1], 0), 0)
		return ramp(first(tenzr.Switch(plax.ConvertElementType(plus(plax.Add(corner, corner), 1.5), oa.I32), []func(...array) arrays{
			func(r ...array) arrays { return arrays{apply(in[0], r[0])} },
			func(...array) arrays { return arrays{wave(in[0].Engine(), 3)} },
			func(r ...array) arrays { return arrays{plax.Mul(r[0], r[0])} },
		}, at(in[1], 1))))
	},
	"custom": func(in ...array) array {
		carry, ys := mustScan(func(h, x arrays) (next, y arrays) {
			both := bent(x[0], apply(in[0], h[0]))
			return both[:1], both[1:]
		}, arrays{at(in[0], 0)}, in[1:], tenzr.ScanOptions{})
		return plax.Add(plax.Add(ramp(carry[0]), ramp(ys[0])), ramp(bent(at(in[0], 1), at(in[1], 0))[0]))
	},
	"while": func(in ...array) array {
		row := at(in[1], 0)
		return ramp(first(tenzr.While(
			func(c ...array) array { return plax.Lt(c[1], tenzr.FullLike(c[1], 2)) },
			func(c ...array) arrays {
				h := times(plax.Tanh(apply(in[0], c[0])), plax.Sqrt(plus(plax.Neg(c[1]), 2)))
				return arrays{plax.Add(h, at(in[1], 1)), plus(c[1], 0.7)}
			}, row, plax.Mul(at(row, 0), tenzr.Scalar(row.Engine(), oa.F32, 3)))))
	},
}

func listed(f program) func(...array) arrays {
	return func(in ...array) arrays { return arrays{f(in...)} }
}

func failing(f func(...array) arrays) function {
	return func(in ...array) (arrays, error) { return f(in...), nil }
}

// stacked returns a program under a stack of transforms, and its arguments.
func stacked(e *oa.Engine, stack string, f program) (func(...array) arrays, arrays) {
	w, x, xs, ws := wave(e, 3, 3), wave(e, 4, 3), wave(e, 4, 5, 3), wave(e, 2, 3, 3)
	examples, weights := []int{tenzr.Unmapped, 1}, []int{0, tenzr.Unmapped}
	switch stack {
	case "value":
		return listed(f), arrays{w, x}
	case "grad":
		return tenzr.Grad(f), arrays{w, x}
	case "vmap":
		return listed(tenzr.Vmap(f, examples, nil)), arrays{w, xs}
	case "vmap of weights":
		return listed(tenzr.Vmap(f, weights, nil)), arrays{ws, x}
	case "vmap of vmap":
		return listed(tenzr.Vmap(tenzr.Vmap(f, examples, nil), weights, []int{-1})), arrays{ws, xs}
	case "vmap of grad":
		return tenzr.Vmap(tenzr.Grad(f), examples, []int{0, 1}), arrays{w, xs}
	case "grad of vmap":
		return tenzr.Grad(func(in ...array) array { return ramp(tenzr.Vmap(f, examples, nil)(in...)) }), arrays{w, xs}
	}
	return tenzr.Grad(func(in ...array) array { return ramp(tenzr.Grad(f)(in...)[0]) }), arrays{w, x}
}

func TestTransformsGiveJAXsAnswers(t *testing.T) {
	var answers map[string][][]float64
	check(t, json.Unmarshal(enginetest.Must(os.ReadFile("testdata/transform_answers.json")), &answers))
	// A software driver compiles shaders for each of these.
	onVulkan := []string{"scan/grad", "cond/grad", "cond/grad of vmap", "while/grad"}
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		for name, want := range answers {
			onCPU := e.Device().Spec() == "cpu"
			if !onCPU && !*everyAnswer && !slices.Contains(onVulkan, name) {
				continue
			}
			t.Run(name, func(t *testing.T) {
				kind, stack, _ := strings.Cut(name, "/")
				f, in := stacked(e, stack, programs[kind])
				whole := jitted(failing(f))
				forms := map[string]function{"Jit": whole, "Jit again": whole}
				if onCPU || *everyAnswer {
					inner, _ := stacked(e, stack, func(in ...array) array { return first(jitted(failing(listed(programs[kind])))(in...)) })
					forms["eager"], forms["Jit inside"] = failing(f), failing(inner)
				}
				for form, f := range forms {
					for i, got := range enginetest.Must(f(in...)) {
						wantNear(t, form, got, want[i]...)
					}
				}
			})
		}
	})
}

func wantNear(t *testing.T, what string, a array, want ...float64) {
	t.Helper()
	got, err := tenzr.Read[float32](a)
	scale := 1 + max(slices.Max(want), -slices.Min(want))
	if err != nil || !slices.EqualFunc(got, want, func(g float32, w float64) bool { return math.Abs(float64(g)-w) <= 2e-5*scale }) {
		t.Errorf("%s: got %v, %v, want %v", what, got, err, want)
	}
}
