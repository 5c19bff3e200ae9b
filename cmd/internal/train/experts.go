package train

import (
	"cmp"
	"context"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

// expertShard is one rank's share of a layer's experts.
//
// A plan's shapes are fixed, and room for every row of every rank would cost each rank as much as the whole batch. So
// the rows' whole trip is one host step, in which the experts run on just the rows that arrive. So is their gradient's.
type expertShard struct {
	layer   *nn.MoE
	traffic traffic
	plans   expertPlans
}

const visiting = "routing tokens to their experts"

// newExpertShard cuts the layer's experts down to this rank's.
func newExpertShard(team Team, layer *nn.MoE) (s *expertShard, err error) {
	experts, width := layer.Router.Size(0), layer.Router.Size(1)
	s = &expertShard{layer: layer, traffic: traffic{team: team, rowBytes: width * oa.F32.Size()}, plans: expertPlans{layer: layer}}
	for expert := range experts {
		s.traffic.placed = append(s.traffic.placed, expert)
	}
	first, end := team.share(experts)
	return s, inference(func() error {
		for _, weights := range []**oa.Matrix{&layer.Up, &layer.Down} {
			all := *weights
			*weights = all.Slice(0, first, end).Keep()
			err = cmp.Or(err, (*weights).SetRequiresGrad(true), all.Close())
			// The plans write into this.
			err = cmp.Or(err, (*weights).AccumulateGrad((*weights).Scale(0)))
		}
		return err
	})
}

// visit takes packed rows to their experts, on whichever rank, and returns what those make of them.
func (s *expertShard) visit(rows *oa.Matrix, plan oa.ExpertPlan) *oa.Matrix {
	outlines, training := []tensor.Outline{(*tensor.Tensor)(rows).Outline()}, rows.RequiresGrad()
	backward := tensor.HostStep{Name: visiting, Results: outlines, Run: func(_ context.Context, inputs, results [][]byte) error {
		return s.trip(results[0], inputs[0], s.plans.backward)
	}}
	return only(tensor.HostStep{
		Name:    visiting,
		Results: outlines,
		Run: func(_ context.Context, inputs, results [][]byte) error {
			offsets, err := s.traffic.announce(inputs[1])
			if err != nil {
				return err
			}
			return s.trip(results[0], inputs[0], func(arrived *oa.Matrix) *oa.Matrix {
				bounds, err := oa.FromSlice(arrived.Engine(), []int{len(offsets)}, offsets)
				if err != nil {
					return only(nil, err)
				}
				return s.plans.forward(bounds, arrived, training)
			})
		},
		Gradient: func(p tensor.Pullback) ([]*tensor.Tensor, error) {
			gradients, err := backward.Apply(nil, p.Gradients[0])
			return append(gradients, nil), err
		},
	}.Apply(nil, (*tensor.Tensor)(rows), (*tensor.Tensor)(plan.Counts)))
}

// trip sends the outgoing rows to their experts' ranks, where `work` maps them, and back.
func (s *expertShard) trip(returning, outgoing []byte, work func(arrived *oa.Matrix) *oa.Matrix) error {
	router := s.layer.Router
	return scoped(func() error {
		arrived := only(tensor.HostStep{
			Name:    visiting,
			Results: []tensor.Outline{{DType: abi.F32, Shape: []int{s.traffic.arriving, router.Size(1)}}},
			Run:     func(_ context.Context, _, results [][]byte) error { return s.traffic.fetch(results[0], outgoing) },
		}.Apply((*tensor.Engine)(router.Engine())))
		if s.layer.Up.Size(0) > 0 {
			arrived = work(arrived)
		}
		_, err := tensor.HostStep{
			Name: visiting,
			Run:  func(_ context.Context, inputs, _ [][]byte) error { return s.traffic.sendBack(returning, inputs[0]) },
		}.Apply(nil, (*tensor.Tensor)(arrived))
		return err
	})
}

// squares returns [experts], with the squared norm of the gradients of each expert that this rank holds and zero for the
// others. So the norm of all has the same bits wherever they lie.
func (s *expertShard) squares() *oa.Matrix {
	first, end := s.traffic.team.share(len(s.traffic.placed))
	var own []*tensor.Tensor
	for slot := range end - first {
		up, down := s.layer.Up.GradMatrix().Narrow(0, slot, slot+1), s.layer.Down.GradMatrix().Narrow(0, slot, slot+1)
		own = append(own, (*tensor.Tensor)(squaredNorm(up).Add(squaredNorm(down))))
	}
	return only(tensor.HostStep{
		Name:    "clipping the gradients",
		Results: []tensor.Outline{{DType: abi.F32, Shape: []int{len(s.traffic.placed)}}},
		Run: func(_ context.Context, inputs, results [][]byte) error {
			clear(results[0])
			for slot, square := range inputs {
				copy(results[0][len(square)*s.traffic.placed[first+slot]:], square)
			}
			return nil
		},
	}.Apply((*tensor.Engine)(s.layer.Router.Engine()), own...))
}

// only returns a step's one result, or a matrix that carries its error.
func only(results []*tensor.Tensor, err error) *oa.Matrix {
	if err != nil {
		return (*oa.Matrix)(tensor.Chain(nil, err))
	}
	return (*oa.Matrix)(results[0])
}

func onlyOf(results []*oa.Matrix, err error) *oa.Matrix {
	if err != nil {
		return only(nil, err)
	}
	return results[0]
}
