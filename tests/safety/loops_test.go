package safety

import (
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

// A loop that is told to go on for ever does so, which is no fault, and a gradient check is slow by nature. The fuzzer gets
// forms that end soon.
func init() {
	exportedFunctions["tenzr.Scan"], exportedFunctions["tenzr.While"] = shortScan, shortWhile
	exportedFunctions["oa.CheckGradient"] = shortCheck
}

func shortCheck(f func(...*oa.Matrix) *oa.Matrix, in []*oa.Matrix, o oa.GradientCheckOptions) error {
	return oa.CheckGradient(f, slices.DeleteFunc(slices.Clone(in), func(m *oa.Matrix) bool { return m.NumElements() > 64 }), o)
}

func shortScan(
	f func(carry, x []*tenzr.Array) (next, y []*tenzr.Array), init, xs []*tenzr.Array, o tenzr.ScanOptions,
) (carry, ys []*tenzr.Array, err error) {
	const most = 100
	if o.Length = min(o.Length, most); len(xs) > 0 && xs[0].Rank() > 0 && xs[0].Shape()[0] > most {
		o.Length = most
	}
	return tenzr.Scan(f, init, xs, o)
}

func shortWhile(cond func(...*tenzr.Array) *tenzr.Array, body func(...*tenzr.Array) []*tenzr.Array, init ...*tenzr.Array) ([]*tenzr.Array, error) {
	if cond == nil || body == nil || len(init) == 0 {
		return tenzr.While(cond, body, init...)
	}
	return tenzr.While(
		func(c ...*tenzr.Array) *tenzr.Array {
			return plax.Mul(plax.Gt(c[0], tenzr.FullLike(c[0], 0)), plax.ReduceMax(plax.ConvertElementType(cond(c[1:]...), oa.Bool), nil, false))
		},
		func(c ...*tenzr.Array) []*tenzr.Array {
			return slices.Insert(body(c[1:]...), 0, plax.Sub(c[0], tenzr.FullLike(c[0], 1)))
		}, slices.Insert(slices.Clone(init), 0, tenzr.Scalar(init[0].Engine(), oa.I32, 3))...)
}
