package ops

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	register([]row{
		{"LayerNormalization", 17, inputs{2, 3}, 3, computes, layerNorm},
		{"RMSNormalization", 23, inputs{2, 2}, 1, computes, rmsNorm},
		{"BatchNormalization", 7, inputs{5, 5}, 5, computes, batchNorm},
		{"InstanceNormalization", 1, inputs{3, 3}, 1, computes, instanceNorm},
		{"GroupNormalization", 18, inputs{3, 3}, 1, computes, groupNorm},
		{"MeanVarianceNormalization", 9, inputs{1, 1}, 1, computes, meanVarianceNorm},
		{"LpNormalization", 1, inputs{1, 1}, 1, computes, lpNormalization},
		{"LRN", 1, inputs{1, 1}, 1, computes, localResponseNorm},
	})
}

func epsilonOf(n *run.Node) float64 { return n.Float("epsilon", single(1e-5)) }

// stashed returns input 0 in the type in which it is normalised.
func stashed(c call, least oa.DType) matrix {
	x := c.needFloat(c.In(0))
	return c.ok(cast(x, max(x.DType(), least, oa.F32)))
}

// moments returns the mean over the axes, and the variance of the population.
func moments(c call, x matrix, axes []int) (average, variance matrix) {
	average = mean(c, x, axes)
	return average, mean(c, c.ok(x.Sub(average).Pow(2)), axes)
}

// rowVector returns an input as a weight for each column of asRows(x, axis). One that differs among the rows cannot be
// given to the fused norms: it comes back as other, and the vector is neutral.
func rowVector(c call, i int, x matrix, axis int, neutral float64) (vector, other matrix) {
	row := x.Shape()[axis:]
	vector = c.full(x.DType(), neutral, product(row...))
	if !c.Has(i) {
		return vector, nil
	}
	given := c.ok(cast(c.fitting(c.In(i), x), x.DType()))
	if product(given.Shape()[:max(given.Rank()-len(row), 0)]...) != 1 {
		return vector, given
	}
	return broadcast(given, slices.Concat(filled(axis, 1), row)...).Flatten(), nil
}

// lastAxes joins the axes from one on.
func lastAxes(x matrix, axis int) matrix {
	return x.Reshape(append(x.Shape()[:axis], product(x.Shape()[axis:]...))...)
}

func layerNorm(n *run.Node) kernel {
	given, epsilon, least := n.Int("axis", -1), epsilonOf(n), stash(n)
	return func(c call) {
		x := stashed(c, least)
		axis := c.Axis(given, x.Rank())
		weight, otherWeight := rowVector(c, 1, x, axis, 1)
		bias, otherBias := rowVector(c, 2, x, axis, 0)
		if otherWeight != nil && c.Has(2) {
			bias, otherBias = bias.FullLike(0), cast(c.In(2), x.DType())
		}
		y := lastAxes(x, axis).LayerNorm(weight, bias, epsilon).Reshape(x.Shape()...)
		if otherWeight != nil {
			y = y.Mul(otherWeight)
		}
		if otherBias != nil {
			y = y.Add(otherBias)
		}
		c.Set(0, cast(y, c.Value(0).DType()))
		if c.Wants(1) || c.Wants(2) {
			average, variance := moments(c, x, span(axis, x.Rank()))
			c.Set(1, cast(average, least))
			c.Set(2, cast(variance.AddScalar(epsilon).Rsqrt(), least))
		}
	}
}

func rmsNorm(n *run.Node) kernel {
	given, epsilon, least := n.Int("axis", -1), epsilonOf(n), stash(n)
	return func(c call) {
		x := stashed(c, least)
		axis := c.Axis(given, x.Rank())
		weight, otherWeight := rowVector(c, 1, x, axis, 1)
		y := lastAxes(x, axis).RMSNorm(weight, epsilon).Reshape(x.Shape()...)
		if otherWeight != nil {
			y = y.Mul(otherWeight)
		}
		c.Return(cast(y, c.Value(1).DType()))
	}
}

func batchNorm(n *run.Node) kernel {
	epsilon, momentum, training := epsilonOf(n), n.Float("momentum", single(0.9)), n.Bool("training_mode", false)
	if !n.Bool("spatial", true) {
		n.Unsupported("statistics that are not spatial")
	}
	if n.WantsOutput(3) || n.WantsOutput(4) || !training && (n.WantsOutput(1) || n.WantsOutput(2)) {
		n.Unsupported("statistics as outputs without training_mode")
	}
	return func(c call) {
		c.ranked(0, 1, maxRank)
		x, channels := stashed(c, oa.F32), 1
		if x.Rank() > 1 {
			channels = x.Size(1)
		}
		vector := func(i int) matrix { return perChannel(cast(c.shaped(i, channels), x.DType()), x.Rank()) }
		average, variance := vector(3), vector(4)
		if training {
			average, variance = moments(c, x, without(span(0, x.Rank()), []int{1}))
			for i, now := range []matrix{average, variance} {
				running := vector(3 + i).Scale(momentum).Add(now.Scale(1 - momentum))
				c.Set(1+i, cast(running.Flatten(), c.Value(3+i).DType()))
			}
		}
		y := x.Sub(average).Mul(vector(1).Div(variance.AddScalar(epsilon).Sqrt())).Add(vector(2))
		c.Set(0, cast(y, c.Value(0).DType()))
	}
}

// inGroups normalises x [batch, channels, ...]. Inputs 1 and 2 scale and shift that many equal shares of the channels.
func inGroups(c call, x matrix, groups, shares int, epsilon float64) {
	c.need(x.Size(1)%max(groups, 1) == 0, "the channels of %v do not divide into %d groups", x.Shape(), groups)
	vector := func(i int) matrix { return cast(c.shaped(i, shares), x.DType()).Reshape(shares, 1) }
	area := product(x.Shape()[1:]...)
	width := area / max(groups, 1)
	y := x.Reshape(x.Size(0), groups, width).LayerNorm(c.full(x.DType(), 1, width), c.full(x.DType(), 0, width), epsilon)
	y = y.Reshape(x.Size(0), shares, area/max(shares, 1)).Mul(vector(1)).Add(vector(2))
	c.Return(cast(y, c.Value(0).DType()).Reshape(x.Shape()...))
}

func instanceNorm(n *run.Node) kernel {
	epsilon := epsilonOf(n)
	return func(c call) {
		channels := c.ranked(0, 2, maxRank).Size(1)
		inGroups(c, stashed(c, oa.F32), channels, channels, epsilon)
	}
}

func groupNorm(n *run.Node) kernel {
	n.Need("num_groups")
	groups, epsilon, least, byGroup := positive(n, "num_groups", 1), epsilonOf(n), stash(n), n.Opset < 21
	return func(c call) {
		shares := c.ranked(0, 2, maxRank).Size(1)
		if byGroup {
			shares = groups
		}
		inGroups(c, stashed(c, least), groups, shares, epsilon)
	}
}

func meanVarianceNorm(n *run.Node) kernel {
	given, epsilon := n.Ints("axes"), n.Float("epsilon", single(1e-9))
	if given == nil {
		given = []int{0, 2, 3}
	}
	return func(c call) {
		x := stashed(c, oa.F32)
		axes := distinctAxes(c, given, x.Rank())
		if len(axes) == 0 {
			axes = span(0, x.Rank())
		}
		average, variance := moments(c, x, axes)
		c.Return(cast(x.Sub(average).Div(variance.Sqrt().AddScalar(epsilon)), c.Value(0).DType()))
	}
}

func lpNormalization(n *run.Node) kernel {
	given, order := n.Int("axis", -1), n.Int("p", 2)
	if order != 1 && order != 2 {
		n.Invalid("p must be 1 or 2, got %d", order)
	}
	return func(c call) {
		x := stashed(c, oa.F32)
		axis := c.Axis(given, x.Rank())
		safe, err := tensor.SafeScale("onnx", (*tensor.Tensor)(x), []int{axis}, true)
		x = x.Mul(c.Must((matrix)(safe), err))
		norm := lpNorm(x, order, func(y matrix) matrix { return sum(y, axis) })
		c.Return(cast(is(norm, 0).Where(like(x, 0), x.Div(norm)), c.Value(0).DType()))
	}
}

func localResponseNorm(n *run.Node) kernel {
	n.Need("size")
	size, alpha, beta, bias := positive(n, "size", 1), n.Float("alpha", single(1e-4)), n.Float("beta", 0.75), n.Float("bias", 1)
	return func(c call) {
		c.ranked(0, 2, maxRank)
		x := stashed(c, oa.F32)
		none, ones := make([]int, x.Rank()), filled(x.Rank(), 1)
		before, after := min((size-1)/2, x.Size(1)), min(size/2, x.Size(1))
		args := tensor.Ints(int(abi.Add)).Lists(with(ones, 1, before+1+after), ones, with(none, 1, before), with(none, 1, after))
		squares := apply(abi.OpReduceWindow, args, x.Mul(x), like(x, 0))
		c.Return(cast(x.Div(squares.Scale(alpha/float64(size)).AddScalar(bias).Pow(beta)), c.Value(0).DType()))
	}
}
