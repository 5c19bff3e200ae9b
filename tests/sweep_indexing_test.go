package tests

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

func labelsBelow(r *rand.Rand, limit int, shape ...int) array {
	return tabulate(pick(r, oa.I32, oa.U32, oa.I64), shape, func([]int) float64 { return float64(r.IntN(limit)) })
}

func TestSweepGather(t *testing.T) {
	sweep(t, 20, 3, func(r *rand.Rand, dtype oa.DType) problem {
		rows, width, taken := extent(r, 300), extent(r, 130), extent(r, 2000)
		table, indices, g := noise(r, dtype, 1, rows, width), labelsBelow(r, rows, taken),
			factor(r, dtype, taken, taken, width)
		gathered, gradient := array{dtype, g.shape, nil}, zip(table, table, sub)
		for i, index := range indices.data {
			gathered.data = append(gathered.data, table.data[int(index)*width:][:width]...)
			floats.Add(gradient.data[int(index)*width:][:width], g.data[i*width:][:width])
		}
		return problem{
			name: fmt.Sprint(taken, " of ", table.shape), inputs: []array{table, indices, g},
			want: []array{gathered, gradient},
			call: func(x matrices) matrices {
				return pullBack(x, 1, x[2], func(x matrices) *oa.Matrix { return x[0].Gather(x[1]) })
			},
		}
	})
}

func TestSweepIndexSelectOfColumns(t *testing.T) {
	sweep(t, 12, 2, func(r *rand.Rand, dtype oa.DType) problem {
		rows, cols, taken := 200+extent(r, 200), 200+extent(r, 200), extent(r, 400)
		table, indices, g := noise(r, dtype, 1, rows, cols), labelsBelow(r, cols, taken), factor(r, dtype, taken, rows, taken)
		columns := tabulate(indices.dtype, g.shape, func(i []int) float64 { return indices.data[i[1]] })
		return problem{
			name: fmt.Sprint(taken, " of ", table.shape), inputs: []array{table, indices, g},
			want: []array{gatherLastDim(table, columns), putAlong(zip(table, table, sub), columns, g, 1, add)},
			call: func(x matrices) matrices {
				return pullBack(x, 1, x[2], func(x matrices) *oa.Matrix { return x[0].IndexSelect(x[1], 1) })
			},
		}
	})
}

// putAlong skips indices past the end.
func putAlong(target, indices, updates array, axis int, combine func(old, update float64) float64) array {
	result := array{target.dtype, target.shape, slices.Clone(target.data)}
	for from, index := range positions(indices.shape) {
		if place := int(indices.data[from]); place < target.shape[axis] {
			to := 0
			for a, i := range with(index, axis, place) {
				to = to*target.shape[a] + i
			}
			result.data[to] = combine(result.data[to], updates.data[from])
		}
	}
	return result
}

// The targets range from far smaller than their updates to far larger.
func TestSweepPutAlongAxis(t *testing.T) {
	sweep(t, 40, 2, func(r *rand.Rand, dtype oa.DType) problem {
		shape, axis := blockShape(r), r.IntN(3)
		if r.IntN(10) == 0 {
			shape, axis = []int{1, 1, 600_000}, 2
		}
		sent := with(shape, axis, extent(r, 60_000*shape[axis]/count(shape)))
		if r.IntN(15) == 0 {
			shape, sent, axis = []int{2, 330, 400}, []int{2, 90, 400}, 1
		}
		target, indices := noise(r, dtype, 1, shape...), labelsBelow(r, shape[axis]+1, sent...)
		updates := factor(r, dtype, 1+sent[axis]/shape[axis], sent...)
		return problem{
			name: fmt.Sprint(sent, " into ", shape), inputs: []array{target, indices, updates},
			want: []array{
				putAlong(target, indices, updates, axis, add), putAlong(target, indices, updates, axis, math.Max),
				putAlong(target, indices, updates, axis, func(_, update float64) float64 { return update }),
			},
			call: func(x matrices) (results matrices) {
				for _, op := range []plax.Combiner{plax.CombineAdd, plax.CombineMax, plax.CombineSet} {
					put := plax.PutAlongAxis(tenzr.FromMatrix(x[0]), tenzr.FromMatrix(x[1]), tenzr.FromMatrix(x[2]), axis, op)
					results = append(results, put.Matrix())
				}
				return results
			},
		}
	})
}

func TestSweepCrossEntropy(t *testing.T) {
	sweep(t, 15, 2, func(r *rand.Rand, dtype oa.DType) problem {
		rows, classes := extent(r, 400), extent(r, 300)
		logits, labels := noise(r, dtype, 4, rows, classes), labelsBelow(r, classes, rows)
		logP := logSoftmax(logits, 1)
		loss := fold(gatherLastDim(logP, labels.reshaped(rows, 1)), -1, func(x []float64) float64 { return -mean(x) })
		// The weight undoes the mean, so that the gradient has a size of about 1.
		weight := list(dtype, float64(rows))
		gradient := tabulate(dtype, logits.shape, func(i []int) float64 {
			return (math.Exp(logP.at(i...)) - indicator(int(labels.at(i[0])) == i[1])) * weight.data[0] / float64(rows)
		})
		return problem{
			name: fmt.Sprint(logits.shape), inputs: []array{logits, labels, weight}, want: []array{loss, gradient},
			call: func(x matrices) matrices {
				return pullBack(x, 1, x[2], func(x matrices) *oa.Matrix { return x[0].CrossEntropy(x[1]) })
			},
		}
	})
}

// With experts that change nothing, a token comes back scaled by the sum of its gates.
func TestSweepRouting(t *testing.T) {
	sweep(t, 20, 2, func(r *rand.Rand, dtype oa.DType) problem {
		tokens, width, k, experts := extent(r, 700), extent(r, 130), 1+r.IntN(3), extent(r, 300)
		a, gates, g := noise(r, dtype, 1, tokens, width), noise(r, dtype, 1, tokens, k),
			factor(r, dtype, width, tokens, width)
		indices, total := labelsBelow(r, experts, tokens, k), fold(gates, 1, floats.Sum)
		_, offsets, _, _, slot, _ := expertPlan(indices, experts)
		dGates := zip(gates, fold(zip(a, g, mul), 1, floats.Sum), func(_, d float64) float64 { return d })
		return problem{
			name: fmt.Sprint(a.shape, " to ", k, " of ", experts), inputs: []array{a, gates, indices, g}, slack: 2,
			want: []array{zip(a, total, mul), zip(g, total, mul), dGates, offsets, slot},
			call: func(x matrices) matrices {
				plan := must(oa.MoEExpertPlan(x[2], experts))
				mix := func(x matrices) *oa.Matrix { return x[0].MoEGather(plan).MoECombine(x[1], plan) }
				return append(pullBack(x, 2, x[3], mix), plan.Offsets, plan.PackedSlot)
			},
		}
	})
}
