package nn_test

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// values are a layer's state and its input "x", in float64.
type values map[string][]float64

func perRow(x []float64, width int, f func(row []float64) []float64) (y []float64) {
	for row := range slices.Chunk(x, width) {
		y = append(y, f(row)...)
	}
	return y
}

func apply(weight, row []float64) []float64 {
	var y mat.VecDense
	y.MulVec(mat.NewDense(len(weight)/len(row), len(row), weight), mat.NewVecDense(len(row), row))
	return y.RawVector().Data
}

func softmax(x []float64) []float64 {
	y, total := make([]float64, len(x)), floats.LogSumExp(x)
	for i := range x {
		y[i] = math.Exp(x[i] - total)
	}
	return y
}

func rotate(head []float64, position int) []float64 {
	y, half := make([]float64, len(head)), len(head)/2
	for i := range half {
		sin, cos := math.Sincos(float64(position) / math.Pow(ropeBase, 2*float64(i)/float64(len(head))))
		y[i], y[i+half] = head[i]*cos-head[i+half]*sin, head[i+half]*cos+head[i]*sin
	}
	return y
}

func linearOracle(v values) []float64 {
	return perRow(v["x"], width, func(row []float64) []float64 {
		y := apply(v["weight"], row)
		floats.Add(y, v["bias"])
		return y
	})
}

func normOracle(v values) []float64 {
	return perRow(v["x"], width, func(row []float64) []float64 {
		y := floats.MulTo(make([]float64, width), row, v["weight"])
		floats.Scale(1/math.Sqrt(floats.Dot(row, row)/width+epsilon), y)
		return y
	})
}

func attentionOracle(v values, turn func([]float64, int) []float64) []float64 {
	const headWidth = width / heads
	return perRow(v["x"], time*width, func(sequence []float64) (y []float64) {
		qkv := perRow(sequence, width, func(row []float64) []float64 { return apply(v["qkv.weight"], row) })
		part := func(which, position, head int) []float64 {
			return qkv[(3*position+which)*width+head*headWidth:][:headWidth]
		}
		for query := range time {
			mixed := make([]float64, width)
			for head := range heads {
				scores := make([]float64, query+1)
				for key := range scores {
					scores[key] = floats.Dot(turn(part(0, query, head), query), turn(part(1, key, head), key)) / math.Sqrt(headWidth)
				}
				for key, weight := range softmax(scores) {
					floats.AddScaled(mixed[head*headWidth:][:headWidth], weight, part(2, key, head))
				}
			}
			y = append(y, apply(v["out.weight"], mixed)...)
		}
		return y
	})
}

func route(v values, row []float64) (chosen []int, probabilities []float64) {
	probabilities = softmax(apply(v["router"], row))
	order := make([]int, experts)
	floats.Argsort(floats.AddTo(make([]float64, experts), probabilities, v["bias"]), order)
	return order[experts-topK:], probabilities
}

func moeOracle(v values) []float64 {
	return perRow(v["x"], width, func(row []float64) []float64 {
		chosen, probabilities := route(v, row)
		y, total := make([]float64, width), 0.0
		for _, expert := range chosen {
			up := apply(v["up"][expert*2*hidden*width:][:2*hidden*width], row)
			for i, gate := range up[:hidden] {
				up[i] = gate / (1 + math.Exp(-gate)) * up[hidden+i]
			}
			floats.AddScaled(y, probabilities[expert], apply(v["down"][expert*width*hidden:][:width*hidden], up[:hidden]))
			total += probabilities[expert]
		}
		floats.Scale(1/total, y)
		return y
	})
}
