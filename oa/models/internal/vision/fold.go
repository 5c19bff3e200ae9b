package vision

import (
	"maps"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

// cpuPanel is kFilterPanel of native/cpu/simd/convolution.h. Any other width gives the same answers more slowly.
const cpuPanel = 64

// fold is a convolution and its batch norm as one, laid out for the op PackedConv.
type fold struct {
	filters *oa.Matrix // [panels, height, width, in, out / panels]
	bias    *oa.Matrix
}

// origin is all that a fold is made of.
type origin struct {
	matrices [6]*oa.Matrix // the convolution's weight and bias, and the norm's weight, bias, mean and variance
	writes   [6]uint64
	epsilon  float64
}

// folds never change, so that a plan can close over them.
type folds map[origin]fold

// originOf reports whether the layer is one that can be folded.
func originOf(l *nn.ConvNorm) (o origin, conv *nn.Conv2d, plain bool) {
	conv, _ = l.Conv.(*nn.Conv2d)
	norm, _ := l.Norm.(*nn.BatchNorm)
	if conv == nil || norm == nil || conv.Weight.Rank() != 4 || conv.Weight.IsEmpty() || conv.Options.Groups != 0 && conv.Options.Groups != 1 {
		return o, nil, false
	}
	oa.Guard(conv)
	oa.Guard(norm)
	o.matrices, o.epsilon = [6]*oa.Matrix{conv.Weight, conv.Bias, norm.Weight, norm.Bias, norm.RunningMean, norm.RunningVar}, norm.Epsilon
	for i, m := range o.matrices {
		if i == 1 && m == nil {
			continue
		}
		details, usable := (*tensor.Tensor)(m).Details()
		if !usable || m.DType() != oa.F32 || m.Format() != oa.Unquantized || i > 0 && (m.Rank() != 1 || m.Size(0) != conv.Weight.Size(0)) {
			return o, nil, false
		}
		o.writes[i] = details.Version
	}
	return o, conv, o.epsilon >= 0
}

func (o origin) fold() (f fold, err error) {
	_, err = oa.Scope(func() ([]*oa.Matrix, error) {
		weight, bias, gain, shift, mean, variance := o.matrices[0], o.matrices[1], o.matrices[2], o.matrices[3], o.matrices[4], o.matrices[5]
		scale := gain.Div(variance.AddScalar(o.epsilon).Sqrt())
		if bias != nil {
			mean = mean.Sub(bias)
		}
		shape := weight.Shape()
		panel := shape[0]
		if panel%cpuPanel == 0 && weight.Engine().Device().Spec() == "cpu" {
			panel = cpuPanel
		}
		scaled := weight.Mul(scale.Reshape(shape[0], 1, 1, 1)).Reshape(shape[0]/panel, panel, shape[1], shape[2], shape[3])
		f = fold{scaled.Permute(0, 3, 4, 2, 1).Contiguous(), shift.Sub(mean.Mul(scale))}
		for _, m := range []*oa.Matrix{f.filters, f.bias} {
			if m.Err() != nil {
				return nil, m.Err()
			}
		}
		f.filters.Keep()
		f.bias.Keep()
		return nil, nil
	})
	return f, err
}

// refreshed returns the folds of the model as it is now, and makes only those that are new.
func (all folds) refreshed(model nn.Layer) (now folds, changed bool, err error) {
	now = make(folds, len(all))
	rewrite(model, func(l *nn.ConvNorm) nn.Layer {
		if o, _, plain := originOf(l); plain && err == nil && now[o] == (fold{}) {
			if now[o] = all[o]; now[o] == (fold{}) {
				now[o], err = o.fold()
			}
		}
		return l
	})
	if err != nil {
		now.closeExcept(all)
		return nil, false, err
	}
	return now, !maps.Equal(now, all), nil
}

func (all folds) closeExcept(kept folds) {
	for o, f := range all {
		if kept[o] != f {
			_, _ = f.filters.Close(), f.bias.Close()
		}
	}
}

// streamlined returns a model that gives the same answers in evaluation. It serves one trace.
func (all folds) streamlined(model nn.Layer) nn.Layer {
	return rewrite(model, func(l *nn.ConvNorm) nn.Layer {
		o, conv, plain := originOf(l)
		if f, made := all[o]; plain && made {
			return &nn.ConvNorm{Conv: f.layer(conv.Options), Activation: pointwise(l.Activation)}
		}
		return l
	})
}
