package offload

import (
	"context"
	"fmt"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

const (
	call = "a layer on the CPU"
	// A plan holds its working memory, and there is one for each layer and size. Beside more rows than this, tracing
	// anew costs little.
	mostRowsOfAKeptPlan = 4
)

var errTraining = fmt.Errorf("training a model that is partly on the CPU is %w: load it on one device", oa.ErrUnsupported)

// hosted runs a layer whose weights are on the CPU, for a model on another device. Its parts keep their names.
type hosted struct {
	Layer nn.Layer `nn:""`

	cpu     *oa.Engine
	plan    *oa.Plan
	outputs int  // along the last axis; zero is as many as the input has
	embeds  bool // the result has one more axis
}

// State returns the layer's matrices.
func (l *hosted) State() map[string]*oa.Matrix { return nn.TaggedState(l) }

// Placed returns the layer, as a checkpoint knows it.
func (l *hosted) Placed() nn.Module { return l.Layer }

// Forward is a host step, for which a plan pauses.
func (l *hosted) Forward(x *oa.Matrix) *oa.Matrix {
	if x.Err() != nil {
		return oa.Chain(nil, x.Err())
	}
	trains := tensor.RelyOn((*tensor.Tensor)(x))
	for _, m := range l.State() {
		trains = tensor.RelyOn((*tensor.Tensor)(m)) || trains
	}
	if trains {
		return oa.Chain(nil, errTraining)
	}
	dtype, shape, result := x.DType(), x.Shape(), x.Shape()
	if l.embeds {
		result = append(result, l.outputs)
	} else if l.outputs > 0 && len(result) > 0 {
		result[len(result)-1] = l.outputs
	}
	if tensor.Rehearsing() {
		return oa.Chain(oa.Zeros(x.Engine(), result))
	}
	made, err := tensor.HostStep{
		Name: call, Results: []tensor.Outline{{DType: abi.F32, Shape: result}},
		Run: func(ctx context.Context, inputs, results [][]byte) error {
			return l.run(ctx, dtype, shape, inputs[0], results[0])
		},
	}.Apply(nil, (*tensor.Tensor)(x))
	if err != nil {
		return oa.Chain(nil, err)
	}
	return (*oa.Matrix)(made[0])
}

func (l *hosted) run(ctx context.Context, dtype oa.DType, shape []int, input, result []byte) error {
	_, err := oa.Scope(func() ([]*oa.Matrix, error) {
		x, plan := oa.Chain(oa.FromBytes(l.cpu, dtype, shape, input)), l.plan
		if l.embeds || x.NumElements() > mostRowsOfAKeptPlan*x.Size(-1) {
			plan = oa.Capture(l.trace)
			defer plan.Close()
		}
		return nil, oa.NoGrad(func() error {
			made, err := plan.Run(ctx, x)
			if err != nil {
				return err
			}
			data, err := made[0].Bytes()
			if err == nil && len(data) != len(result) {
				return fmt.Errorf("%s gave a result of the %w: %v", call, oa.ErrShape, made[0].Shape())
			}
			copy(result, data)
			return err
		})
	})
	return err
}

func (l *hosted) trace(in ...*oa.Matrix) ([]*oa.Matrix, error) {
	tensor.Guard(l)
	for _, module := range nn.Modules(l) {
		tensor.GuardPointee(module)
	}
	if err := tensor.KeepRowsSteady(call); err != nil {
		return nil, err
	}
	y := l.Layer.Forward(in[0])
	if y.DType() != oa.F32 {
		y = y.Cast(oa.F32)
	}
	return []*oa.Matrix{y}, y.Err()
}
