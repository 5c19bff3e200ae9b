// Package vision prepares images as a model's processor says, and runs the model on them.
package vision

import (
	"context"
	"fmt"
	"image"
	"sync"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/nn"
)

// Description is what a family makes of config.json. It has the fields of family.Vision.
type Description struct {
	Model      nn.Layer
	Size       image.Point
	Processor  string
	Normalized bool
}

// Family describes a classifier with that many labels, or with none an encoder.
type Family func(labels int) Description

// Families are the kinds of model that read images.
var Families checkpoint.Registry[Family]

// Network runs a model as it is at each call, whatever has been trained or replaced in it. It is safe for concurrent use.
type Network struct {
	Description

	mutex  sync.Mutex
	folds  folds
	plan   *oa.Plan // of the model with those folds
	survey *oa.Plan
	closed bool
}

// Run maps pixels [batch, 3, height, width] to a row for each image. It is fastest if their channels lie last in
// memory. It must run in a Scope and without gradients.
func (n *Network) Run(ctx context.Context, pixels *oa.Matrix) (*oa.Matrix, error) {
	plan, err := n.currentPlan()
	if err != nil {
		return nil, err
	}
	results, err := plan.Run(ctx, lastChannels(pixels))
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

// currentPlan looks after the folds, since a plan follows every change to the model but for that of a matrix's values.
func (n *Network) currentPlan() (*oa.Plan, error) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.closed {
		return nil, fmt.Errorf("the model is %w", oa.ErrClosed)
	}
	folds, changed, err := n.folds.refreshed(n.Model)
	if err != nil || !changed && n.plan != nil {
		return n.plan, err
	}
	n.drop(folds)
	n.plan = oa.Capture(func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
		rows := folds.streamlined(n.Model).Forward(firstChannels(in[0]))
		return []*oa.Matrix{rows}, checkRows(rows, in[0].Size(0))
	})
	return n.plan, nil
}

func checkRows(rows *oa.Matrix, images int) error {
	if rows.Err() == nil && (rows.Rank() != 2 || rows.Size(0) != images || rows.IsEmpty()) {
		return fmt.Errorf("the model's result has the %w: it is %v for %d images", oa.ErrShape, rows.Shape(), images)
	}
	return rows.Err()
}

// Width returns the length of a row, for images of a size that is the same at every call. Like Run, it needs a Scope.
func (n *Network) Width(ctx context.Context, e *oa.Engine, size image.Point) (int, error) {
	n.mutex.Lock()
	if n.survey == nil {
		// Nothing uses what the model computes, so the plan drops that.
		n.survey = oa.Capture(func(...*oa.Matrix) ([]*oa.Matrix, error) {
			rows := n.Model.Forward(oa.Chain(oa.Zeros(e, []int{1, 3, size.Y, size.X})))
			if err := checkRows(rows, 1); err != nil {
				return nil, err
			}
			result, err := oa.Zeros(e, []int{rows.Size(1)})
			return []*oa.Matrix{result}, err
		})
	}
	survey := n.survey
	n.mutex.Unlock()
	results, err := survey.Run(ctx)
	if err != nil {
		return 0, err
	}
	return results[0].Size(0), nil
}

// drop frees the plan, and the folds but for those that take their place.
func (n *Network) drop(next folds) {
	_ = n.plan.Close()
	n.folds.closeExcept(next)
	n.folds, n.plan = next, nil
}

// Close frees all but the model's own matrices.
func (n *Network) Close() {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.closed, _ = true, n.survey.Close()
	n.drop(nil)
}
