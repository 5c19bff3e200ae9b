package tensor

import (
	"log/slog"

	"github.com/scoria-ml/scoria/cgo"
	"github.com/scoria-ml/scoria/internal/abi"
)

// These serve a model whose host steps run some of its layers on a second engine.

// Rehearse says that the function being traced runs only to be watched, and that nothing will use what it computes.
// Host steps are never dropped from a plan, so a layer that would add one asks [Rehearsing] first.
func Rehearse() {
	if recording := current().trace; recording != nil {
		recording.rehearsal = true
	}
}

// Rehearsing reports whether the function being traced has called [Rehearse].
func Rehearsing() bool { return Tracing() && current().trace.rehearsal }

// RelyOn has a trace follow a tensor that only a host step reads. It reports whether an op would record its gradient.
func RelyOn(t *Tensor) (records bool) {
	s := current()
	if s.trace != nil {
		s.trace.touch(t)
	}
	details, _ := t.Details()
	return details.RequiresGrad != 0 && !s.noGrad
}

// KeepRowsSteady makes each row's bits in the function being traced independent of how many rows there are, as paged
// attention does.
func KeepRowsSteady(name string) error {
	recording := current().trace
	if recording == nil || recording.engine == nil {
		return Errorf(abi.ErrArgument, name, "only a traced function that has inputs can keep its rows steady")
	}
	record := abi.Call{Engine: recording.engine.handle, Trace: recording.handle}
	bookkeeping.enter(nil)
	defer bookkeeping.leave()
	return statusError(name, cgo.EngineDo(&record, abi.SteadyTrace, 0), &record)
}

// Logger returns where the engine's diagnostics go.
func (e *Engine) Logger() *slog.Logger { return e.logger }
