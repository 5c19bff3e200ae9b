package plax_test

import (
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

var orderOperations = []operation{
	sorting("Sort", false, false, func(x array, _, axis int, descending bool) array { return plax.Sort(x, axis, descending) }),
	sorting("Argsort", false, true, func(x array, _, axis int, descending bool) array { return plax.Argsort(x, axis, descending) }),
	sorting("TopKValues", true, false, func(x array, k, axis int, largest bool) array { return plax.TopK(x, k, axis, largest).Values }),
	sorting("TopKIndices", true, true, func(x array, k, axis int, largest bool) array { return plax.TopK(x, k, axis, largest).Indices }),
	finding("Argmax", true, plax.Argmax),
	finding("Argmin", false, plax.Argmin),
}

// sortedLine returns the positions along an axis through one element, in stable sorted order.
func sortedLine(x host, at []int, axis int, descending bool) []int {
	line := each(x.shape[axis], func(i int) int { return int(x.at(with(at, axis, i))) })
	order := upTo(len(line))
	slices.SortStableFunc(order, func(i, j int) int {
		if descending {
			i, j = j, i
		}
		return compare(x.dtype, word(line[i]), word(line[j]))
	})
	return order
}

// sorted returns the first k values along an axis in sorted order, and their positions.
func sorted(x host, k, axis int, descending bool) (values, indices host) {
	shape := with(x.shape, axis, k)
	indices = host{oa.I32, shape, make([]word, count(shape))}
	for at := range positions(with(shape, axis, 1)) {
		for i, place := range sortedLine(x, at, axis, descending)[:k] {
			*indices.cell(with(at, axis, i)) = word(place)
		}
	}
	return build(x.dtype, shape, func(at []int) word { return x.at(with(at, axis, indices.index(at))) }), indices
}

func sorting(name string, partial, givesIndices bool, run func(x array, k, axis int, descending bool) array) operation {
	return operation{name, anyDType, func(d *drawer) trial {
		shape, axis := d.shapeAndAxis()
		given, descending, k := d.spell(axis, len(shape)), d.flag(), shape[axis]
		if partial {
			k = d.random.IntN(k + 1)
		}
		return trial{
			inputs: []host{d.arrayOf(d.dtype, d.style, shape)},
			attrs:  attrs{"k": k, "axis": axis, "descending": descending},
			run:    func(in []array) array { return run(in[0], k, given, descending) },
			oracle: func(in []host) host {
				values, indices := sorted(in[0], k, axis, descending)
				if givesIndices {
					return indices
				}
				return values
			},
		}
	}}
}

func finding(name string, largest bool, run func(x array, axis int) array) operation {
	return operation{name, anyDType, func(d *drawer) trial {
		shape, axis := d.shapeAndFullAxis()
		given := d.spell(axis, len(shape))
		return trial{
			inputs: []host{d.arrayOf(d.dtype, d.style, shape)},
			attrs:  attrs{"axis": axis},
			run:    func(in []array) array { return run(in[0], given) },
			oracle: func(in []host) host {
				return build(oa.I32, without(shape, axis), func(at []int) word {
					at = slices.Insert(slices.Clone(at), axis, 0)
					if top := sortedLine(in[0], at, axis, true)[0]; largest || isNaN(d.dtype, in[0].at(with(at, axis, top))) {
						return word(top)
					}
					return word(sortedLine(in[0], at, axis, false)[0])
				})
			},
		}
	}}
}
