package bench

import (
	"fmt"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

// indexing covers gathers and scatters of single elements and of whole slices, along each axis.
func indexing() (list []Workload) {
	const side = 1024
	type array = *tenzr.Array
	for axis := range 2 {
		add := func(op string, indexShape []int, f func(x, indices array) array) {
			list = append(list, Workload{
				Name:    fmt.Sprintf("index/%s_%s_over_%d", op, dims(side, side), axis),
				Summary: fmt.Sprintf("%s at %s random indices of axis %d", op, dims(indexShape...), axis),
				Bytes:   2 * f32Bytes * product(side, side),
				prepare: func(in *Instance) step {
					x := in.array(in.normal(side, side))
					indices := in.array(in.input(in.draw(indexShape...).PhiloxUniform(0, side, 1).Cast(oa.I32)))
					return func() (result, error) { return f(x, indices), nil }
				},
			})
		}
		add("gather", []int{side}, func(x, indices array) array { return plax.Gather(x, indices, axis) })
		add("scatter", []int{side}, func(x, indices array) array { return plax.ScatterAdd(x, indices, x, axis) })
		add("take", []int{side, side}, func(x, indices array) array { return plax.TakeAlongAxis(x, indices, axis) })
		add("put", []int{side, side}, func(x, indices array) array {
			return plax.PutAlongAxis(x, indices, x, axis, plax.CombineAdd)
		})
	}
	return list
}
