package tests

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/scoria-ml/scoria/oa"
)

func expertRows() []row {
	type m = *oa.Matrix
	const experts = 4
	// Expert 1 is idle, and two routes lead to no expert.
	routes := reals(n, 2).of(oa.I32).holding(2, 0, 3, 2, -1, 0, 2, 4)
	allRoutes := routes
	allRoutes.shape = []int{4, 2}
	planOf := func(indices m) oa.ExpertPlan {
		plan, err := oa.MoEExpertPlan(indices, experts)
		plan.Offsets = oa.Chain(plan.Offsets, err)
		return plan
	}
	grouped := func(name string, weights input, traits trait) row {
		return row{
			name, []input{fractions(6, n), weights, reals(4).of(oa.U32).holding(0, 2, 2, 5)},
			func(x matrices) m { return x[0].GroupedMatMulNT(x[1], x[2]) },
			func(x []array) array { return groupedProductNT(x[0], x[1], x[2]) },
			traits,
		}
	}
	return []row{
		unary("TopKMask", routes, func(x m) m { return x.TopKMask(experts) }, func(x array) array {
			return x.along(1, experts, func(chosen []float64) (mask []float64) {
				for id := range experts {
					mask = append(mask, indicator(slices.Contains(chosen, float64(id))))
				}
				return mask
			}).typed(oa.F32)
		}).but(refusesEmpty | onlyF32),
		unary("MoEExpertPlan", routes,
			func(x m) m {
				p := planOf(x)
				fields := matrices{p.Counts, p.Offsets, p.PackedToken, p.PackedExpert, p.PackedSlot, p.Inverse}
				return oa.Chain(oa.Concat(fields, 0))
			},
			func(x array) array {
				counts, offsets, token, expert, slot, inverse := expertPlan(x, experts)
				fields := slices.Concat(counts.data, offsets.data, token.data, expert.data, slot.data, inverse.data)
				return list(oa.U32, fields...)
			}).but(refusesEmpty | onlyF32),
		binaryRow("MoERouteWeights", positives(n, experts), routes, m.MoERouteWeights,
			func(probs, indices array) array {
				chosen := gatherLastDim(probs, indices)
				return zip(chosen, fold(chosen, 1, floats.Sum), div)
			}),
		mapped("MoERouteWeights/no weight", reals(n, experts).holding(0, 0, 0, 0, -1, -1, -1, -1),
			func(x m) m { return x.MoERouteWeights(oa.Chain(oa.FullOf(x.Engine(), oa.I32, x.Shape(), 1))) },
			func(float64) float64 { return 0 }).but(kinked),
		binaryRow("MoEGather", reals(4, n), allRoutes, func(x, indices m) m { return x.MoEGather(planOf(indices)) },
			func(x, indices array) array {
				_, _, token, _, _, _ := expertPlan(indices, experts)
				return tabulate(x.dtype, with(x.shape, 0, 8), func(i []int) float64 {
					return x.at(int(token.at(i[0])), i[1])
				})
			}),
		grouped("GroupedMatMulNT", fractions(3, 5, n), 0),
		grouped("GroupedMatMulNT/F16 weights", fractions(3, 5, n).of(oa.F16), onlyF32),
		grouped("GroupedMatMulNT/BF16 weights", fractions(3, 5, n).of(oa.BF16), onlyF32),
		{
			"MoECombine", []input{reals(8, n), fractions(4, 2), allRoutes},
			func(x matrices) m { return x[0].MoECombine(x[1], planOf(x[2])) },
			func(x []array) array {
				_, offsets, _, _, _, inverse := expertPlan(x[2], experts)
				return tabulate(x[0].dtype, with(x[0].shape, 0, 4), func(i []int) (total float64) {
					for k := range 2 {
						packed := inverse.at(2*i[0] + k)
						total += indicator(packed < offsets.at(experts)) * x[1].at(i[0], k) * x[0].at(int(packed), i[1])
					}
					return total
				})
			},
			0,
		},
		binaryRow("MoERoutingBiasUpdate", reals(1, experts), reals(n, experts).holding(1, 0, 1, 0, 1, 0, 0, 1),
			func(bias, mask m) m { return oa.Chain(bias, oa.MoERoutingBiasUpdate(mask, bias, 2, 0.25)) },
			func(bias, mask array) array {
				share := float64(mask.shape[0]) * 2 / experts
				return zip(bias, fold(mask, 0, floats.Sum), func(b, load float64) float64 {
					return b + 0.25*(indicator(load < share)-indicator(load > share))
				})
			}).but(writes),
	}
}

func randomRows() []row {
	type m = *oa.Matrix
	const seed = 0xfedc_ba98_7654_3210
	sampled := func(name string, temperature float32, k int, p float32) row {
		return unary(name, reals(n, 9), func(x m) m { return x.SampleLogits(temperature, k, p, seed) },
			func(x array) array {
				return sample(x, float64(temperature), k, float64(p), seed, 0)
			}).but(flat | refusesEmpty)
	}
	return []row{
		unary("PhiloxUniform", reals(n, 5), func(x m) m { return x.PhiloxUniform(-1, 3, seed) }, func(x array) array {
			return uniform(x.shape, seed, 0).apply(func(u float64) float64 { return 4*u - 1 }).typed(x.dtype)
		}).but(flat | drawnInF32),
		unary("PhiloxNormal", reals(n, 5), func(x m) m { return x.PhiloxNormal(1, 0.5, seed) }, func(x array) array {
			return normal(x.shape, seed, 0).apply(func(z float64) float64 { return z/2 + 1 }).typed(x.dtype)
		}).but(flat | drawnInF32),
		unary("Dropout", reals(n, 5), func(x m) m { return x.Dropout(0.25, seed) },
			func(x array) array { return dropout(x, 0.25, seed, 0) }),
		sampled("SampleLogits", 2, 0, 1),
		sampled("SampleLogits/top-k", 2, 4, 1),
		sampled("SampleLogits/top-p", 2, 0, 0.7),
		sampled("SampleLogits/top-k and top-p", 2, 20, 0.7),
		unary("SampleLogits/greedy", reals(n, 3).holding(1, 2, 2, 0),
			func(x m) m { return x.SampleLogits(0, 0, 1, seed) },
			func(x array) array {
				_, best := topK(x, 1, 1)
				return best.reshaped(x.shape[0])
			}).but(flat | refusesEmpty),
		binaryRow("SampleLogitsAt", reals(n, 9), reals(2).of(oa.U64).holding(0, 1<<33),
			func(x, at m) m { return x.SampleLogitsAt(2, 5, 0.9, at) },
			func(x, _ array) array { return sample(x, 2, 5, 0.9, 0, 1<<33) }).but(flat | refusesEmpty),
	}
}
