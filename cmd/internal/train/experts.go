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
// the rows' whole trip is one host step, in which the experts run eagerly on just the rows that arrive. Their graph runs
// from one scalar to another: its first op fetches the rows, its last sends them back, and each is the other's gradient.
type expertShard struct {
	layer   *nn.MoE
	traffic traffic
	start   *oa.Matrix // a leaf, so that Backward goes all the way
	end     *oa.Matrix // of the last trip, until its gradients have made theirs

	outgoing, returning []byte // the input and the result of the host step that is running
}

const visiting = "routing tokens to their experts"

var scalar = tensor.Outline{DType: abi.F32, Shape: []int{1}}

// newExpertShard cuts the layer's experts down to this rank's.
func newExpertShard(team Team, layer *nn.MoE) (s *expertShard, err error) {
	experts, width := layer.Router.Size(0), layer.Router.Size(1)
	s = &expertShard{layer: layer, traffic: traffic{team: team, rowBytes: width * oa.F32.Size()}}
	for expert := range experts {
		s.traffic.placed = append(s.traffic.placed, expert)
	}
	first, end := team.share(experts)
	return s, inference(func() error {
		for _, weights := range []**oa.Matrix{&layer.Up, &layer.Down} {
			all := *weights
			*weights = all.Slice(0, first, end).Keep()
			err = cmp.Or(err, (*weights).SetRequiresGrad(true), all.Close())
			// A rank that no row reaches still needs a gradient to update with.
			err = cmp.Or(err, (*weights).AccumulateGrad((*weights).Scale(0)))
		}
		start, made := oa.Zeros(layer.Router.Engine(), scalar.Shape)
		s.start = start.Keep()
		return cmp.Or(err, made, s.start.SetRequiresGrad(true))
	})
}

// visit takes packed rows to their experts, on whichever rank, and returns what those make of them.
func (s *expertShard) visit(rows *oa.Matrix, plan oa.ExpertPlan) *oa.Matrix {
	outline, training := (*tensor.Tensor)(rows).Outline(), rows.RequiresGrad()
	trip := func(work func(inputs [][]byte) error) tensor.HostStep {
		return tensor.HostStep{Name: visiting, Results: []tensor.Outline{outline}, Run: func(_ context.Context, inputs, results [][]byte) error {
			s.outgoing, s.returning = inputs[0], results[0]
			defer func() { s.outgoing, s.returning = nil, nil }()
			return scoped(func() error { return work(inputs) })
		}}
	}
	forward := trip(func(inputs [][]byte) error { return s.forward(inputs[1], training) })
	forward.Gradient = func(p tensor.Pullback) ([]*tensor.Tensor, error) {
		gradients, err := trip(func([][]byte) error { return s.backward() }).Apply(nil, p.Gradients[0])
		return append(gradients, nil), err
	}
	return only(forward.Apply(nil, (*tensor.Tensor)(rows), (*tensor.Tensor)(plan.Counts)))
}

func (s *expertShard) forward(counts []byte, training bool) error {
	offsets, err := s.traffic.announce(counts)
	if err != nil {
		return err
	}
	rows := only(s.fetch((*tensor.Tensor)(s.start)))
	if !rows.IsEmpty() {
		bounds, err := oa.FromSlice(rows.Engine(), []int{len(offsets)}, offsets)
		if err != nil {
			return err
		}
		rows = s.layer.Experts(rows, bounds)
	}
	end := only(s.sendBack((*tensor.Tensor)(rows)))
	if training {
		s.end = end.Keep()
	}
	return end.Err()
}

func (s *expertShard) backward() error {
	defer s.end.Close()
	return s.end.Backward()
}

// fetch returns the rows for this rank's experts.
func (s *expertShard) fetch(after *tensor.Tensor) ([]*tensor.Tensor, error) {
	return tensor.HostStep{
		Name:     visiting,
		Results:  []tensor.Outline{{DType: abi.F32, Shape: []int{s.traffic.arriving(), s.layer.Router.Size(1)}}},
		Run:      func(_ context.Context, _, results [][]byte) error { return s.traffic.fetch(results[0], s.outgoing) },
		Gradient: func(p tensor.Pullback) ([]*tensor.Tensor, error) { return s.sendBack(p.Gradients[0]) },
	}.Apply(nil, after)
}

// sendBack returns a zero, once each row is with the rank that it came from.
func (s *expertShard) sendBack(rows *tensor.Tensor) ([]*tensor.Tensor, error) {
	return tensor.HostStep{
		Name:    visiting,
		Results: []tensor.Outline{scalar},
		Run: func(_ context.Context, inputs, results [][]byte) error {
			clear(results[0])
			return s.traffic.sendBack(s.returning, inputs[0])
		},
		Gradient: func(p tensor.Pullback) ([]*tensor.Tensor, error) { return s.fetch(p.Gradients[0]) },
	}.Apply(nil, rows)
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
	}.Apply((*tensor.Engine)(s.start.Engine()), own...))
}

// only returns a step's one result, or a matrix that carries its error.
func only(results []*tensor.Tensor, err error) *oa.Matrix {
	if err != nil {
		return (*oa.Matrix)(tensor.Chain(nil, err))
	}
	return (*oa.Matrix)(results[0])
}
