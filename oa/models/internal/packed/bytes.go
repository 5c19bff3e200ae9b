package packed

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

// The op ByteProduct takes this many columns, and this many depths, at a time.
const panelColumns, wordBytes = 16, 4

// byteLinear is an nn.Linear that multiplies in 8 bits, with one scale for each row of either factor.
type byteLinear struct {
	Panels *oa.Matrix `nn:"panels"`
	Sums   *oa.Matrix `nn:"sums"` // of each row of the weight's codes
	Scales *oa.Matrix `nn:"scales"`
	Bias   *oa.Matrix `nn:"bias"`
}

func (l *byteLinear) State() map[string]*oa.Matrix { return nn.TaggedState(l) }

func (l *byteLinear) Forward(x *oa.Matrix) *oa.Matrix {
	if x.Err() != nil {
		return x
	}
	if x.RequiresGrad() {
		return oa.Chain(nil, fmt.Errorf("a gradient through int8 products is %w", oa.ErrUnsupported))
	}
	depth := x.Size(-1)
	var inputs []*tensor.Tensor
	for _, m := range []*oa.Matrix{x.Reshape(x.NumElements()/max(depth, 1), depth), l.Panels, l.Sums, l.Scales, l.Bias} {
		if m != nil {
			inputs = append(inputs, (*tensor.Tensor)(m))
		}
	}
	y, err := tensor.Apply("nn.Linear", abi.OpByteProduct, tensor.Args{}, inputs...)
	return oa.Chain((*oa.Matrix)(y), err).Reshape(append(x.Shape()[:max(x.Rank()-1, 0)], l.Scales.Size(0))...)
}

// inBytes joins the rows of some layers. It returns nil unless they are all nn.Linear, and their sizes suit the kernel.
func inBytes(layers ...nn.Layer) (*byteLinear, error) {
	var weights, biases []*oa.Matrix
	for _, layer := range layers {
		l, is := layer.(*nn.Linear)
		if !is || l.Weight.Size(0)%panelColumns != 0 || l.Weight.Size(1)%wordBytes != 0 {
			return nil, nil
		}
		weights, biases = append(weights, l.Weight), append(biases, l.Bias)
	}
	made := &byteLinear{}
	err := Inference(func() error {
		weight := oa.Chain(oa.Concat(weights, 0)).Cast(oa.F32)
		out, in := weight.Size(0), weight.Size(1)
		scales := weight.Abs().Max(1).DivScalar(math.MaxInt8).ClampMin(0x1p-120)
		codes := weight.Div(scales).AddScalar(0.5).Floor().Cast(oa.I8)
		made.Panels = codes.Reshape(out/panelColumns, panelColumns, in/wordBytes, wordBytes).Permute(0, 2, 1, 3).Contiguous().Keep()
		made.Sums, made.Scales = codes.Sum(1).Flatten().Cast(oa.I32).Keep(), scales.Flatten().Keep()
		if slices.ContainsFunc(biases, func(bias *oa.Matrix) bool { return bias != nil }) {
			for i, bias := range biases {
				biases[i] = cmp.Or(bias, oa.Chain(oa.Zeros(weight.Engine(), weights[i].Shape()[:1]))).Cast(oa.F32)
			}
			if made.Bias = oa.Chain(oa.Concat(biases, 0)).Keep(); made.Bias.Err() != nil {
				return made.Bias.Err()
			}
		}
		return cmp.Or(made.Panels.Err(), made.Sums.Err(), made.Scales.Err())
	})
	return made, err
}

// UseBytes replaces the projections of a model's blocks by ones that multiply in 8 bits, and frees the old ones.
func UseBytes(model nn.Module) (err error) {
	before, replaced := model.State(), 0
	replace := func(slot *nn.Layer, layers ...nn.Layer) bool {
		made, failure := inBytes(layers...)
		if err = cmp.Or(err, failure); made != nil {
			*slot, replaced = made, replaced+1
		}
		return made != nil
	}
	var slots []*nn.Layer
	for _, module := range nn.Modules(model) {
		// Modules does not list a feed-forward layer whose parts have no name in common.
		switch block := module.(type) {
		case *nn.Block:
			module = block.FeedForward
		case *nn.PostNormBlock:
			module = block.FeedForward
		}
		switch m := module.(type) {
		case *nn.Attention:
			// As one product, they round their input once.
			if m.QKV == nil && replace(&m.QKV, m.Q, m.K, m.V) {
				m.Q, m.K, m.V = nil, nil, nil
			}
			slots = append(slots, &m.Q, &m.K, &m.V, &m.QKV, &m.Out)
		case *nn.MLP:
			slots = append(slots, &m.Up, &m.Down)
		case *nn.GatedMLP:
			slots = append(slots, &m.Gate, &m.Up, &m.GateUp, &m.Down)
		}
	}
	for _, slot := range slots {
		replace(slot, *slot)
	}
	kept := map[*oa.Matrix]bool{}
	for _, matrix := range model.State() {
		kept[matrix] = true
	}
	for _, matrix := range before {
		if !kept[matrix] {
			_ = matrix.Close() // it cannot fail
		}
	}
	if err == nil && replaced == 0 {
		return fmt.Errorf("int8 is %w for this model: no block has a plain projection to a multiple of %d", oa.ErrUnsupported, panelColumns)
	}
	return err
}
