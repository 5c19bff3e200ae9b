package tests

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/scoria-ml/scoria/oa"
)

func add(a, b float64) float64 { return a + b }
func sub(a, b float64) float64 { return a - b }
func mul(a, b float64) float64 { return a * b }
func div(a, b float64) float64 { return a / b }

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
func silu(x float64) float64    { return x * sigmoid(x) }
func gelu(x float64) float64    { return x * math.Erfc(-x/math.Sqrt2) / 2 }
func mean(x []float64) float64  { return floats.Sum(x) / float64(len(x)) }

func softplus(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }

func geluTanh(x float64) float64 {
	return x * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) / 2
}

func indicator(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func broadcast(a, b []int) []int {
	if len(a) < len(b) {
		a, b = b, a
	}
	shape := slices.Clone(a)
	for i, extent := range b {
		if extent != 1 {
			shape[len(a)-len(b)+i] = extent
		}
	}
	return shape
}

func zip(a, b array, f func(x, y float64) float64) array {
	return tabulate(a.dtype, broadcast(a.shape, b.shape), func(i []int) float64 { return f(a.at(i...), b.at(i...)) })
}

// fold takes its axis as oa.Sum does.
func fold(a array, axis int, f func([]float64) float64) array {
	if axis < 0 {
		a, axis = a.reshaped(len(a.data)), 0
	}
	return a.along(axis, 1, func(line []float64) []float64 { return []float64{f(line)} })
}

func narrow(a array, axis, start, end int) array {
	return a.along(axis, end-start, func(line []float64) []float64 { return line[start:end] })
}

func logSoftmax(a array, axis int) array {
	return zip(a, fold(a, axis, floats.LogSumExp), sub)
}

func softmax(a array, axis int) array { return logSoftmax(a, axis).apply(math.Exp) }

// productNT multiplies a [..., M, K] by the transpose of b [..., N, K].
func productNT(a, b array) array {
	aBatch, bBatch := a.shape[:len(a.shape)-2], b.shape[:len(b.shape)-2]
	m, n, k := a.shape[len(aBatch)], b.shape[len(bBatch)], a.shape[len(aBatch)+1]
	batch := broadcast(aBatch, bBatch)
	result := array{a.dtype, slices.Concat(batch, []int{m, n}), make([]float64, count(batch)*m*n)}
	if m*n*k == 0 {
		return result
	}
	part := func(x array, batch, index []int, rows, cols int) *mat.Dense {
		first := 0
		for axis, i := range index[len(index)-len(batch):] {
			first = first*batch[axis] + i%batch[axis]
		}
		return mat.NewDense(rows, cols, x.data[first*rows*cols:][:rows*cols])
	}
	for _, i := range positions(batch) {
		part(result, batch, i, m, n).Mul(part(a, aBatch, i, m, k), part(b, bBatch, i, n, k).T())
	}
	return result
}

func groupedProductNT(x, weights, offsets array) array {
	n := weights.shape[1]
	result := array{x.dtype, []int{x.shape[0], n}, make([]float64, x.shape[0]*n)}
	for expert := range weights.shape[0] {
		start, end := int(offsets.data[expert]), int(offsets.data[expert+1])
		copy(result.data[start*n:], productNT(narrow(x, 0, start, end), narrow(weights, 0, expert, expert+1)).data)
	}
	return result
}

// descending returns positions from the largest value down. NaN is the largest, and ties keep their order.
func descending(line []float64) []int {
	order := make([]int, len(line))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int {
		return cmp.Or(cmp.Compare(-line[i], -line[j]), cmp.Compare(i, j))
	})
	return order
}

func topK(a array, k, axis int) (values, indices array) {
	k = min(k, a.shape[axis])
	indices = a.along(axis, k, func(line []float64) (best []float64) {
		for _, i := range descending(line)[:k] {
			best = append(best, float64(i))
		}
		return best
	})
	values = tabulate(a.dtype, indices.shape, func(i []int) float64 {
		return a.at(with(i, axis, int(indices.at(i...)))...)
	})
	return values, indices.typed(oa.I32)
}

// lookUp returns a[row, column], or `outside` if there is none.
func lookUp(a array, row, column int, outside float64) float64 {
	if row < 0 || row >= a.shape[0] || column < 0 || column >= a.shape[1] {
		return outside
	}
	return a.at(row, column)
}

func gatherLastDim(a, indices array) array {
	return tabulate(a.dtype, indices.shape, func(i []int) float64 { return lookUp(a, i[0], int(indices.at(i...)), 0) })
}

func rmsNorm(x, weight array, epsilon float64) array {
	size := fold(x, len(x.shape)-1, func(line []float64) float64 {
		return math.Sqrt(floats.Dot(line, line)/float64(len(line)) + epsilon)
	})
	return zip(zip(x, size, div), weight, mul)
}

func layerNorm(x, weight, bias array, epsilon float64) array {
	return zip(rmsNorm(zip(x, fold(x, len(x.shape)-1, mean), sub), weight, epsilon), bias, add)
}

// expertPlan holds the fields of an oa.ExpertPlan, in order.
func expertPlan(indices array, experts int) (counts, offsets, token, expert, slot, inverse array) {
	keys := indices.apply(func(id float64) float64 {
		if id < 0 {
			id = inf
		}
		return -min(id, float64(experts))
	})
	slots := descending(keys.data)
	vector := func(n int, f func(i int) int) array {
		return tabulate(oa.U32, []int{n}, func(i []int) float64 { return float64(f(i[0])) })
	}
	below := func(id int) int { return floats.Count(func(key float64) bool { return int(-key) < id }, keys.data) }
	return vector(experts, func(id int) int { return below(id+1) - below(id) }),
		vector(experts+1, below),
		vector(len(slots), func(row int) int { return slots[row] / indices.shape[1] }),
		vector(len(slots), func(row int) int { return int(-keys.data[slots[row]]) }),
		vector(len(slots), func(row int) int { return slots[row] }),
		vector(len(slots), func(s int) int { return slices.Index(slots, s) })
}
