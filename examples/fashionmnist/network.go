package main

import (
	"math"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

// The shape of each layer's weight, outputs first. Each convolution halves the sides of the image.
var layers = [][]int{{16, 1, 4, 4}, {32, 16, 4, 4}, {128, 32 * 7 * 7}, {classes, 128}}

// newWeights returns a weight and a bias for each layer in turn.
func newWeights(e *oa.Engine) (weights []*tenzr.Array) {
	for _, shape := range layers {
		inputs := 1
		for _, extent := range shape[1:] {
			inputs *= extent
		}
		deviation := float32(math.Sqrt(1 / float64(inputs)))
		weights = append(weights, tenzr.RandomNormal(e, oa.F32, shape, 0, deviation, 0), tenzr.Zeros(e, oa.F32, shape[:1]))
	}
	return weights
}

func scale(x *tenzr.Array, factor float64) *tenzr.Array {
	return plax.Mul(x, tenzr.FullLike(x, factor))
}
func shift(x *tenzr.Array, amount float64) *tenzr.Array {
	return plax.Add(x, tenzr.FullLike(x, amount))
}
func relu(x *tenzr.Array) *tenzr.Array { return plax.Maximum(x, tenzr.FullLike(x, 0)) }

// along spreads a vector along one axis of an array like x.
func along(vector, x *tenzr.Array, axis int) *tenzr.Array {
	return plax.BroadcastInDim(vector, x.Shape(), []int{axis})
}

func convolution(x, weight, bias *tenzr.Array) *tenzr.Array {
	y := plax.Conv2d(x, weight, [2]int{2, 2}, [2]int{1, 1})
	return plax.Add(y, along(bias, y, 1))
}

func dense(x, weight, bias *tenzr.Array) *tenzr.Array {
	y := plax.DotGeneral(x, weight, []int{1}, []int{1}, nil, nil)
	return plax.Add(y, along(bias, y, 1))
}

// logits scores each class for each of a batch of images.
func logits(w []*tenzr.Array, batch set) *tenzr.Array {
	const pixelMean, pixelDeviation = 73, 90
	x := scale(shift(plax.ConvertElementType(batch.images, oa.F32), -pixelMean), 1.0/pixelDeviation)
	x = relu(convolution(x, w[0], w[1]))
	x = relu(convolution(x, w[2], w[3]))
	x = relu(dense(plax.Reshape(x, []int{batch.count(), layers[2][1]}), w[4], w[5]))
	return dense(x, w[6], w[7])
}

// crossEntropy is the mean over the batch of minus the log of the right class's probability.
func crossEntropy(w []*tenzr.Array, batch set) *tenzr.Array {
	scores := logits(w, batch)
	// Taking away the largest score keeps Exp finite, and changes no probability.
	scores = plax.Sub(scores, along(tenzr.StopGradient(plax.ReduceMax(scores, []int{1}, false)), scores, 0))
	total := plax.Log(plax.ReduceSum(plax.Exp(scores), []int{1}, true))
	right := plax.TakeAlongAxis(scores, plax.Reshape(batch.labels, []int{batch.count(), 1}), 1)
	return scale(plax.ReduceSum(plax.Sub(total, right), nil, false), 1/float64(batch.count()))
}

func countCorrect(w []*tenzr.Array, batch set) *tenzr.Array {
	correct := plax.Eq(plax.Argmax(logits(w, batch), 1), plax.ConvertElementType(batch.labels, oa.I32))
	return plax.ReduceSum(plax.ConvertElementType(correct, oa.I32), nil, false)
}
