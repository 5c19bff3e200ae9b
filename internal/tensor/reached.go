package tensor

import (
	"github.com/scoria-ml/scoria/cgo"
	"github.com/scoria-ml/scoria/internal/abi"
)

// Reached reports whether a leaf requires grad, and its accumulator has been written since it was last cleared. A trace
// is replayed only while the answer would be the same.
func (t *Tensor) Reached(name string) (bool, error) {
	if details, _ := t.Details(); details.RequiresGrad == 0 {
		return false, t.Check(name)
	}
	reached, settled, err := t.askReached(name)
	if recording := current().trace; recording != nil && err == nil && !settled && recording.touch(t) != nil {
		recording.guards.conditions = append(recording.guards.conditions, func() bool {
			now, _, err := t.askReached(name)
			return err == nil && now == reached
		})
	}
	return reached, err
}

func (t *Tensor) askReached(name string) (reached, settled bool, _ error) {
	var c call
	inputs := []*Tensor{t}
	handles, err := c.begin(name, nil, inputs, make([]abi.Handle, 0, 1))
	if err != nil {
		return false, false, err
	}
	c.run(func() (status abi.Status) {
		reached, settled, status = cgo.GradientReached(&c.Call, handles[0])
		return status
	})
	return reached, settled, c.end(inputs)
}
