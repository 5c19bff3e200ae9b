package ml

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	register("SVMRegressor", 1, 1, svmRegressor)
	register("SVMClassifier", 1, 2, svmClassifier)
}

// likeness returns the function that compares each row with each support vector. Without those it changes nothing.
func likeness(n *run.Node, count int) func(c *run.Call, x *oa.Matrix) *oa.Matrix {
	kind, given := n.Choice("kernel_type", "LINEAR", "POLY", "RBF", "SIGMOID"), n.Floats("support_vectors")
	parameters := append(n.Floats("kernel_params"), 0, 0, 0)
	gamma, offset, degree := parameters[0], parameters[1], parameters[2]
	if count == 0 {
		return func(_ *run.Call, x *oa.Matrix) *oa.Matrix { return x }
	}
	if count < 0 || len(given) == 0 || len(given)%count != 0 {
		n.Invalid("%d numbers do not make %d support vectors", len(given), count)
	}
	held := holdFloats(n, given, count, len(given)/count)
	return func(c *run.Call, x *oa.Matrix) *oa.Matrix {
		x, vectors := dev.As(x, oa.F32), c.Of(held)
		if x.Size(1) != vectors.Size(1) {
			c.Failf(oa.ErrShape, "it has %d features, and the input has shape %v", vectors.Size(1), x.Shape())
		}
		switch kind {
		case "POLY":
			return x.MatMulNT(vectors).Scale(gamma).AddScalar(offset).Pow(degree)
		case "SIGMOID":
			return x.MatMulNT(vectors).Scale(gamma).AddScalar(offset).Tanh()
		case "RBF":
			// Distances come from a product, and moving to the centre keeps its terms from cancelling.
			centre := vectors.Mean(0)
			x, vectors = x.Sub(centre), vectors.Sub(centre)
			squares := x.MatMulNT(vectors).Scale(-2).Add(sumRows(x.Mul(x))).Add(sumRows(vectors.Mul(vectors)).Flatten())
			return squares.ClampMin(0).Scale(-gamma).Exp()
		}
		return x.MatMulNT(vectors)
	}
}

func svmRegressor(n *run.Node) run.Kernel {
	compare, model := likeness(n, n.Int("n_supports", 0)), affineOf(n, n.Floats("coefficients"), n.Floats("rho"), 1)
	oneClass, t := n.Bool("one_class", false), transformOf(n)
	return func(c *run.Call) {
		y := model.apply(c, compare(c, rowsOf(c, 0)))
		if oneClass {
			y = y.Gt(dev.Scalar(y, 0)).Cast(oa.F32).Scale(2).SubScalar(1)
		}
		c.Return(t.apply(y))
	}
}

// duels decide between each two classes: the first with each later one, then the second, and so on.
type duels struct {
	classes int
	model   affine
	pairs   *run.Value // [class, class]: the duel, plus the number of duels where the row is the later class
}

func duelsOf(n *run.Node, perClass []int, vectors int) duels {
	const mostWeights = 1 << 27
	classes, coefficients := len(perClass), n.Floats("coefficients")
	count := classes * (classes - 1) / 2
	if classes < 2 || len(coefficients) != (classes-1)*vectors || len(n.Floats("rho")) != count {
		n.Invalid("its coefficients and rho do not fit %d classes of %d vectors", classes, vectors)
	}
	if count*vectors > mostWeights {
		n.Unsupported("%d classes of %d vectors", classes, vectors)
	}
	starts := make([]int, classes+1)
	for i, own := range perClass {
		starts[i+1] = starts[i] + own
	}
	weights, pairs, duel := make([]float64, count*vectors), make([]int32, classes*classes), 0
	for i := range classes {
		pairs[i*classes+i] = int32(2 * count)
		for j := i + 1; j < classes; j, duel = j+1, duel+1 {
			copy(weights[duel*vectors+starts[i]:], coefficients[(j-1)*vectors:][starts[i]:starts[i+1]])
			copy(weights[duel*vectors+starts[j]:], coefficients[i*vectors:][starts[j]:starts[j+1]])
			pairs[i*classes+j], pairs[j*classes+i] = int32(duel), int32(count+duel)
		}
	}
	return duels{classes, affineOf(n, weights, n.Floats("rho"), count), holdInts(n, pairs, 1, len(pairs))}
}

// table spreads the earlier class's share of each duel to [row, class, rival], with zeros on the diagonal.
func (d duels) table(c *run.Call, shares *oa.Matrix) *oa.Matrix {
	all := dev.Extend(dev.Concat(1, shares, shares.Neg().AddScalar(1)), 1, 2*shares.Size(1)+1, 0)
	return dev.Take(all, c.Of(d.pairs), 1).Reshape(shares.Size(0), d.classes, d.classes)
}

// couple finds the classes' probabilities from those of their duels, by Wu, Lin and Weng's second method. Each row stops
// where LIBSVM would, since that is what the model's own library answers.
func (d duels) couple(c *run.Call, wins *oa.Matrix) *oa.Matrix {
	const mostRounds = 100
	rows, k := wins.Size(0), d.classes
	unit := dev.Positions(c.Engine(), oa.I32, k, 1).Eq(dev.Positions(c.Engine(), oa.I32, k, 0)).Cast(oa.F32)
	form := unit.Mul(sumRows(wins.Mul(wins))).Sub(wins.Mul(wins.Permute(0, 2, 1)))
	gaps := func(p *oa.Matrix) *oa.Matrix {
		slopes := dev.Fold(form.Mul(p.Unsqueeze(1)), abi.Add, 2).Squeeze(2)
		return sumRows(p.Mul(slopes)).Sub(slopes)
	}
	p := c.Must(oa.Full(c.Engine(), []int{rows, k}, 1/float64(k)))
	for range mostRounds {
		open := dev.Fold(gaps(p).Abs(), abi.Max, 1).Ge(dev.Scalar(p, 0.005/float64(k)))
		if c.IntsOf(c.Wrap(dev.Fold(open.Cast(oa.I32), abi.Add)))[0] == 0 {
			break
		}
		for i := range k {
			c.Check(c.Context().Err())
			next, err := oa.Scope(func() ([]*oa.Matrix, error) {
				step := gaps(p).Narrow(1, i, i+1).Div(form.Narrow(1, i, i+1).Squeeze(1).Narrow(1, i, i+1))
				return []*oa.Matrix{open.Where(p.Add(step.Mul(unit.Narrow(0, i, i+1))).Div(step.AddScalar(1)), p)}, nil
			})
			c.Check(err)
			c.Check(p.Close())
			p = next[0]
		}
	}
	return p
}

func svmClassifier(n *run.Node) run.Kernel {
	labels, perClass, t := listOf(n, "classlabels_").hold(n), n.Ints("vectors_per_class"), transformOf(n)
	vectors, most := 0, len(n.Floats("support_vectors"))
	for _, own := range perClass {
		vectors += own
	}
	if slices.ContainsFunc(perClass, func(own int) bool { return own < 0 || own > most }) || vectors > 0 && len(perClass) != labels.Count() {
		n.Invalid("vectors_per_class does not fit its %d classes and their vectors", labels.Count())
	}
	if vectors == 0 {
		n.Unsupported("no support vectors")
	}
	compare, d := likeness(n, vectors), duelsOf(n, perClass, vectors)
	var calibration [2]*run.Value
	if slopes, offsets := n.Floats("prob_a"), n.Floats("prob_b"); len(slopes)+len(offsets) > 0 {
		count := d.model.offsets.Count()
		calibration = [2]*run.Value{holdFloats(n, slopes, count), holdFloats(n, offsets, count)}
	} else if d.classes == 2 && t != "NONE" {
		n.Unsupported("one score for two classes and post_transform %s", t)
	}
	return func(c *run.Call) {
		scores := d.model.apply(c, compare(c, rowsOf(c, 0)))
		votes := dev.Fold(d.table(c, scores.Gt(dev.Scalar(scores, 0)).Cast(oa.F32)), abi.Add, 2).Squeeze(2)
		c.SetValue(0, pick(c, labels, votes.ArgMax(1)))
		if calibration[0] != nil && c.Wants(1) {
			const least = 1e-7
			shares := scores.Mul(c.Of(calibration[0])).Add(c.Of(calibration[1])).Neg().Sigmoid()
			scores = d.couple(c, d.table(c, shares.ClampMin(least).ClampMax(1-least)))
		} else if d.classes == 2 {
			scores = dev.Concat(1, scores.Neg(), scores)
		}
		c.Set(1, t.apply(scores))
	}
}
