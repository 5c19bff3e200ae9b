package plax_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

func ints(values ...int) []int { return values }

func TestRefusalsNameTheirCause(t *testing.T) {
	e := enginetest.Open(t, "cpu", oa.WithMemoryLimit(1<<20))
	zeros := func(shape ...int) array { return tenzr.Zeros(e, oa.F32, shape) }
	whole := func(shape ...int) array { return tenzr.Zeros(e, oa.I32, shape) }
	x, image, truth := zeros(2, 3), zeros(1, 2, 4, 4), tenzr.Zeros(e, oa.Bool, ints(3))
	const convert, broadcast = "ConvertElementType", "BroadcastInDim"
	for kind, refusals := range map[error]map[array][]string{
		oa.ErrDType: {
			plax.Add(x, whole(2, 3)):                                      {"plax.Add", "left F32, right I32", convert, "invalid_test.go"},
			plax.Clamp(whole(), x, x):                                     {"bound I32, operand F32", convert},
			plax.Pad(x, whole(), nil, nil, nil):                           {"operand F32, padding value I32", convert},
			plax.Concatenate([]array{x, x, whole(2, 3)}, 0):               {"F32", "I32", convert},
			plax.ScatterAdd(x, whole(1), whole(1, 3), 0):                  {"operand F32, updates I32", convert},
			plax.DynamicUpdateSlice(x, whole(1, 1), whole(2)):             {"operand F32, update I32", convert},
			plax.DotGeneral(x, whole(), nil, nil, nil, nil):               {"left F32, right I32", convert},
			plax.Sub(truth, truth):                                        {"Bool", convert},
			plax.Exp(whole()):                                             {"float", "I32"},
			plax.Gather(x, zeros(1), 0):                                   {"indices", "F32"},
			plax.Select(x, x, x):                                          {"predicate", "Bool"},
			plax.ConvertElementType(x, 200):                               {"200"},
			plax.DynamicSliceAt(x, []array{whole(), zeros()}, ints(1, 1)): {"I32", "F32"},
		},
		oa.ErrShape: {
			plax.Mul(x, zeros(1, 3)):                                      {"plax.Mul", "left [2 3], right [1 3]", broadcast},
			plax.Lt(x, zeros()):                                           {"left [2 3], right []", broadcast},
			plax.Select(truth, x, x):                                      {"predicate [3], branches [2 3]", broadcast},
			plax.Stack([]array{x, zeros(3, 2)}, 0):                        {"[2 3]", "[3 2]"},
			plax.Concatenate([]array{x, zeros(3, 2)}, 0):                  {"[2 3]", "[3 2]"},
			plax.Reshape(x, ints(7)):                                      {"[2 3]", "[7]"},
			plax.Pad(x, zeros(), ints(-3, 0), nil, nil):                   {"crops"},
			plax.DynamicSlice(x, whole(2), ints(3, 1)):                    {"[3 1]", "[2 3]"},
			plax.DynamicSliceAt(x, nil, ints(1, 1)):                       {"a start for each axis"},
			plax.ScatterAdd(x, whole(1), zeros(2, 1), 1):                  {"updates", "[1 2]", "[2 1]"},
			plax.Gather(zeros(0), whole(1), 0):                            {"empty"},
			plax.Argmin(zeros(2, 0), 1):                                   {"empty"},
			plax.DotGeneral(x, x, ints(0), ints(1), nil, nil):             {"left [2 3] on", "right [2 3] on"},
			plax.Conv2d(image, zeros(1, 3, 1, 1), [2]int{1, 1}, [2]int{}): {"features", "[1 2 4 4]", "[1 3 1 1]"},
			plax.Conv2d(x, x, [2]int{1, 1}, [2]int{}):                     {"rank 4"},
		},
		oa.ErrArgument: {
			plax.Neg(nil):                                                             {"plax.Neg", "nil"},
			plax.Concatenate(nil, 0):                                                  {"no arrays"},
			plax.Stack([]array{x}, 3):                                                 {"axis 3"},
			plax.ReduceSum(x, ints(1, -1), false):                                     {"repeated"},
			plax.Transpose(x, ints(0)):                                                {"permutation"},
			plax.Reshape(x, ints(-1, 3)):                                              {"negative"},
			plax.Slice(x, ints(0, 2), ints(2, 1), nil):                                {"2:1"},
			plax.BroadcastInDim(x, ints(1<<30, 2, 3), nil):                            {"limit"},
			plax.Pad(x, zeros(), nil, nil, ints(1<<30, 1<<30)):                        {"limit"},
			plax.TopK(x, 4, 1, true).Indices:                                          {"k is 4"},
			plax.Scatter(x, whole(2), x, 0, "mean"):                                   {`"mean"`},
			plax.Conv2d(image, image, [2]int{}, [2]int{}):                             {"strides"},
			plax.ReduceWindow(x, zeros(), ints(0, 1), nil, nil, nil, plax.CombineAdd): {"window"},
			plax.ReduceWindow(x, zeros(), ints(1, 1), nil, nil, nil, plax.CombineSet): {`"set"`},
			plax.AllReduce(x, "sum", [][]int{{0, 1}}):                                 {"[[0 1]]"},
			plax.AllGather(x, 2, nil):                                                 {"axis 2"},
			plax.AllToAll(x, 0, 1, 2, nil):                                            {"split count is 2"},
			plax.ReduceScatter(x, "", 0, nil):                                         {"combiner"},
		},
		oa.ErrEngineMismatch: {
			plax.Add(x, tenzr.Zeros(enginetest.Open(t, "cpu"), oa.F32, x.Shape())): {"engines"},
		},
	} {
		for result, phrases := range refusals {
			err := result.Err()
			if !errors.Is(err, kind) || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(err.Error(), p) }) {
				t.Errorf("got %v, want %q with %q", err, kind, phrases)
			}
		}
	}
}

func TestEveryInputPassesItsErrorOn(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	failed := plax.Neg(nil)
	for _, op := range operations {
		var d *drawer
		c := rapid.Custom(func(t *rapid.T) trial {
			d = newDrawer(t, op, anyDType, tied)
			return op.draw(d)
		}).Example(1)
		for i := range c.inputs {
			in := d.place(e, c.inputs)
			if in[i] = failed; !errors.Is(c.run(in).Err(), failed.Err()) {
				t.Errorf("%s, input %d: got %v", op.name, i, c.run(in).Err())
			}
		}
	}
}

// Nearly all of these calls are invalid. Each must be refused, or else give a result that can be read and
// differentiated, and none may want much memory on the way to a refusal or to a small result.
func TestWildGeometry(t *testing.T) {
	const memoryLimit = 16 << 20
	e := enginetest.Open(t, "cpu", oa.WithMemoryLimit(memoryLimit))
	var d *drawer
	var n int // the rank of the call's operand
	number := func() int {
		return oneOf(d, 1, 0, 2, 1, 0, -1, 3, -2, math.MaxInt32, -math.MaxInt32, 1<<32, 1<<62, math.MaxInt64, math.MinInt64)
	}
	list := func(k int) []int { return each(oneOf(d, k, k, k, k, k, 0, k+1, 9), func(int) int { return number() }) }
	rarely := func(k int) []int { return oneOf(d, nil, nil, list(k)) }
	indices := func(shape ...int) array { return d.indices(oa.I64, shape, 2).upload(e) }
	zero := tenzr.Scalar(e, oa.F32, 0)
	calls := []func(x array) array{
		func(x array) array { return plax.Reshape(x, list(n)) },
		func(x array) array { return plax.Transpose(x, list(n)) },
		func(x array) array { return plax.BroadcastInDim(x, list(n+1), rarely(n)) },
		func(x array) array { return plax.Reverse(x, list(1)) },
		func(x array) array { return plax.Slice(x, list(n), oneOf(d, x.Shape(), list(n)), rarely(n)) },
		func(x array) array { return plax.Pad(x, zero, rarely(n), rarely(n), rarely(n)) },
		func(x array) array { return plax.Concatenate([]array{x, x}, number()) },
		func(x array) array { return plax.Stack([]array{x, x}, number()) },
		func(x array) array { return plax.ReduceProd(x, list(1), d.flag()) },
		func(x array) array {
			return plax.ReduceWindow(x, zero, list(n), rarely(n), rarely(n), rarely(n), oneOf(d, plax.CombineAdd, plax.CombineMax))
		},
		func(x array) array { return plax.DynamicSlice(x, indices(n), list(n)) },
		func(x array) array { return plax.Gather(x, indices(2), number()) },
		func(x array) array { return plax.TakeAlongAxis(x, indices(d.shape(n)...), number()) },
		func(x array) array {
			return plax.PutAlongAxis(x, indices(d.shape(n)...), zero, number(), plax.CombineSet)
		},
		func(x array) array { return plax.TopK(x, number(), number(), true).Values },
		func(x array) array { return plax.DotGeneral(x, x, list(1), list(1), rarely(1), rarely(1)) },
		func(x array) array {
			space := max(n-2, 0)
			return plax.ConvGeneral(x, x, plax.ConvConfig{
				Strides: rarely(space), LHSDilation: rarely(space), RHSDilation: rarely(space),
				PadLow: rarely(space), PadHigh: rarely(space), OutSpec: oneOf(d, nil, nil, nil, list(n)),
			})
		},
	}
	setFlag("rapid.checks", fmt.Sprint(5000**effort))
	rapid.Check(t, func(t *rapid.T) {
		d = newDrawer(t, operation{dtypes: floats}, floats[:1], tied)
		call, x := d.random.IntN(len(calls)), d.array(d.shape(d.between(0, 3))).upload(e)
		n = x.Rank()
		_, _ = tenzr.Scope(func() ([]array, error) {
			result := tenzr.Grad(func(x ...array) array {
				y := calls[call](x[0])
				if count(y.Shape()) > memoryLimit/16 {
					t.Skip("a valid and huge view")
				}
				return plax.ReduceSum(y, nil, false)
			})(x)[0]
			_, err := download(result)
			if err != nil && !errors.Is(err, oa.ErrShape) && !errors.Is(err, oa.ErrArgument) {
				t.Fatalf("call %d on %v: %v", call, x.Shape(), err)
			}
			return nil, nil
		})
	})
}
