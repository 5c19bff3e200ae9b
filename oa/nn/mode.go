package nn

import (
	"reflect"
	"sync/atomic"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// Mode says whether a layer is being trained or evaluated. A layer of your own that acts differently in the two keeps
// one as a field, which [Train] and [Eval] find. The zero value follows oa.NoGrad.
type Mode struct{ setting uint32 }

const (
	followsNoGrad = iota
	training
	evaluating
)

// Training reports what [Train] or [Eval] has set. Without either, it is false inside oa.NoGrad and on goroutines that
// were started there. A plan that traces the call follows later changes.
func (m *Mode) Training() bool {
	if setting := atomic.LoadUint32(&guarded(m).setting); setting != followsNoGrad {
		return setting == training
	}
	return !tensor.Evaluating()
}

// Train makes the module train on every goroutine, even inside oa.NoGrad. It reaches each layer that the module holds in
// its fields, exported or not, and each that its State passes to a [Group].
func Train(m Module) error { return setMode("nn.Train", m, training) }

// Eval is [Train] for evaluation: [Dropout] does nothing, and [BatchNorm] uses its running statistics. Outside oa.NoGrad,
// gradients are still recorded.
func Eval(m Module) error { return setMode("nn.Eval", m, evaluating) }

// ResetMode undoes [Train] and [Eval], so that the module follows oa.NoGrad again, as a new layer does.
func ResetMode(m Module) error { return setMode("nn.ResetMode", m, followsNoGrad) }

func setMode(call string, m Module, setting uint32) error {
	if m == nil {
		return tensor.Errorf(oa.ErrArgument, call, "the module is nil")
	}
	s := modeSearch{seen: map[visited]bool{}, leads: map[reflect.Type]bool{}}
	s.visit(reflect.ValueOf(m))
	// Only State knows of the layers in a closure.
	tensor.Listen(func(part any) { s.visit(reflect.ValueOf(part)) }, func() { m.State() })
	if s.copied {
		return tensor.Errorf(oa.ErrArgument, call, "a layer with a Mode is held by value, and cannot be changed: use a pointer to it")
	}
	for _, mode := range s.found {
		atomic.StoreUint32(&mode.setting, setting)
	}
	return nil
}
