package bench

import (
	"fmt"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

// mathFunctions covers the elementwise functions that cost more than their memory. x is normal, and y is at least 1.
func mathFunctions() (list []Workload) {
	const count = 1 << 20
	type array = *tenzr.Array
	for _, dtype := range []oa.DType{oa.F32, oa.F64} {
		add := func(name string, f func(x, y array, asMatrix *oa.Matrix) result) {
			list = append(list, Workload{
				Name:    fmt.Sprintf("math/%s_%v", name, dtype),
				Summary: fmt.Sprintf("%s of %d %v numbers", name, count, dtype),
				Bytes:   2 * count * float64(dtype.Size()),
				prepare: func(in *Instance) step {
					asMatrix := in.input(in.draw(count).Cast(dtype))
					x := in.array(asMatrix)
					y := in.array(in.input(in.draw(count).Abs().AddScalar(1).Cast(dtype)))
					return func() (result, error) { return f(x, y, asMatrix), nil }
				},
			})
		}
		add("exp", func(x, _ array, _ *oa.Matrix) result { return plax.Exp(x) })
		add("log", func(_, y array, _ *oa.Matrix) result { return plax.Log(y) })
		add("sin", func(x, _ array, _ *oa.Matrix) result { return plax.Sin(x) })
		add("tanh", func(x, _ array, _ *oa.Matrix) result { return plax.Tanh(x) })
		add("gelu", func(_, _ array, x *oa.Matrix) result { return x.GELU() })
		add("pow", func(x, y array, _ *oa.Matrix) result { return plax.Pow(y, x) })
		add("remainder", func(x, y array, _ *oa.Matrix) result { return plax.Remainder(x, y) })
		add("atan2", func(x, y array, _ *oa.Matrix) result { return plax.Atan2(x, y) })
	}
	return list
}
