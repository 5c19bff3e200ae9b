package tests

import (
	"math"
	"strings"

	"github.com/scoria-ml/scoria/oa"
)

// einsum takes an equation with a result and without an ellipsis, and visits every value of every letter.
func einsum(equation string, x []array) array {
	left, result, _ := strings.Cut(equation, "->")
	terms := strings.Split(left, ",")
	letters, extents := "", []int{}
	for i, term := range terms {
		for axis, letter := range term {
			if at := strings.IndexRune(letters, letter); at < 0 {
				letters, extents = letters+string(letter), append(extents, x[i].shape[axis])
			} else if extents[at] == 1 {
				extents[at] = x[i].shape[axis]
			}
		}
	}
	of := func(term string, values []int) (picked []int) {
		for _, letter := range term {
			picked = append(picked, values[strings.IndexRune(letters, letter)])
		}
		return picked
	}
	y := array{x[0].dtype, of(result, extents), make([]float64, count(of(result, extents)))}
	for _, index := range positions(extents) {
		product, flat := 1.0, 0
		for i, term := range terms {
			product *= x[i].at(of(term, index)...)
		}
		for axis, i := range of(result, index) {
			flat = flat*y.shape[axis] + i
		}
		y.data[flat] += product
	}
	return y
}

func einsumRows() []row {
	return []row{{
		"Einsum", []input{fractions(n, 2, 2), fractions(3, 2), fractions(3, 2)},
		func(x matrices) *oa.Matrix { return oa.Chain(oa.Einsum("...ii, ji, jk -> k...", x...)) },
		func(x []array) array { return einsum("bii,ji,jk->kb", x) }, 0,
	}}
}

func weightedLossRows() []row {
	type m = *oa.Matrix
	return []row{
		{
			"CrossEntropyLoss", []input{reals(n, 3), reals(n).of(oa.I32).holding(2, 7, 0, -1), positives(3)},
			func(x matrices) m {
				return x[0].CrossEntropyLoss(x[1], oa.CrossEntropyOptions{Weights: x[2], Smoothing: 0.3, Ignore: []int{7}})
			},
			func(x []array) array {
				logP, total, weight := logSoftmax(x[0], 1), 0.0, 0.0
				for _, row := range []int{0, 2} {
					label := int(x[1].data[row])
					for class, w := range x[2].data {
						total -= w * logP.at(row, class) * (0.7*indicator(class == label) + 0.3/3)
					}
					weight += x[2].data[label]
				}
				return array{x[0].dtype, []int{1}, []float64{total / weight}}
			},
			refusesEmpty,
		},
		{
			"BinaryCrossEntropyWithLogits", []input{reals(n, 3), reals(n, 3).holding(0, 1, 0.25, 1), positives(n, 1), positives(3)},
			func(x matrices) m {
				return x[0].BinaryCrossEntropyWithLogits(x[1], oa.BinaryCrossEntropyOptions{Weights: x[2], PositiveWeights: x[3], Reduction: oa.ReduceNone})
			},
			func(x []array) array {
				return tabulate(x[0].dtype, x[0].shape, func(i []int) float64 {
					p, y := sigmoid(x[0].at(i...)), x[1].at(i...)
					return -x[2].at(i...) * (x[3].at(i...)*y*math.Log(p) + (1-y)*math.Log(1-p))
				})
			},
			0,
		},
	}
}
