package train

import (
	"cmp"
	"context"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

// expertPlans runs a rank's experts, and later their gradient. Each direction is a plan, so that the activation and the
// sums of gradients fuse with the products as they do in a lone process.
type expertPlans struct {
	layer *nn.MoE
	saved []*oa.Matrix // the offsets, the rows, and the activation's input and result
}

// runOnce keeps no plan, since the next trip will bring another number of rows.
func runOnce(f func(in ...*oa.Matrix) ([]*oa.Matrix, error), in ...*oa.Matrix) ([]*oa.Matrix, error) {
	plan := oa.Capture(f)
	results, err := plan.Run(context.Background(), in...)
	return results, cmp.Or(err, plan.Close())
}

// forward keeps what backward needs if `training`.
func (p *expertPlans) forward(offsets, rows *oa.Matrix, training bool) *oa.Matrix {
	results, err := runOnce(func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
		up := in[1].GroupedMatMulNT(p.layer.Up.Detach(), in[0])
		hidden := up.SwiGLU()
		down := hidden.GroupedMatMulNT(p.layer.Down.Detach(), in[0])
		return []*oa.Matrix{down, up, hidden}, down.Err()
	}, offsets, rows)
	if err == nil && training {
		p.saved = []*oa.Matrix{offsets.Keep(), rows.Keep(), results[1].Keep(), results[2].Keep()}
	}
	return onlyOf(results, err)
}

// backward sets the gradients of the experts' weights, and returns that of the rows.
func (p *expertPlans) backward(gradient *oa.Matrix) *oa.Matrix {
	var results []*oa.Matrix
	var err error
	tensor.WithGrad(func() { results, err = runOnce(p.gradients, append(p.saved, gradient)...) })
	for _, m := range p.saved {
		err = cmp.Or(err, m.Close())
	}
	p.saved = nil
	return onlyOf(results, err)
}

// gradients traces forward's ops again. Nothing reads their values, so the plan keeps only their gradients.
func (p *expertPlans) gradients(in ...*oa.Matrix) ([]*oa.Matrix, error) {
	offsets, rows := in[0], in[1].Detach()
	if err := cmp.Or(rows.SetRequiresGrad(true), p.layer.Up.ZeroGrad(), p.layer.Down.ZeroGrad()); err != nil {
		return nil, err
	}
	up := knownAs(rows.GroupedMatMulNT(p.layer.Up, offsets), in[2])
	hidden := knownAs(up.SwiGLU(), in[3])
	err := backwardFrom(hidden.GroupedMatMulNT(p.layer.Down, offsets), in[4])
	return []*oa.Matrix{rows.GradMatrix()}, err
}

// knownAs has the values of `known`, and the gradient path of x.
func knownAs(x, known *oa.Matrix) *oa.Matrix {
	return onlyOf(oa.Function{
		Forward:  func(in ...*oa.Matrix) (_, _ []*oa.Matrix, _ error) { return in[1:], nil, nil },
		Backward: func(p oa.Pullback) ([]*oa.Matrix, error) { return []*oa.Matrix{p.Gradients[0], nil}, nil },
	}.Apply(x, known))
}

// backwardFrom is Backward for a y of any shape, whose gradient is given.
func backwardFrom(y, gradient *oa.Matrix) error {
	return onlyOf(oa.Function{
		Forward: func(in ...*oa.Matrix) (_, _ []*oa.Matrix, _ error) {
			zero, err := oa.Zeros(y.Engine(), []int{1})
			return []*oa.Matrix{zero}, in[1:], err
		},
		Backward: func(p oa.Pullback) ([]*oa.Matrix, error) { return []*oa.Matrix{p.Saved[0], nil}, nil },
	}.Apply(y, gradient)).Backward()
}
