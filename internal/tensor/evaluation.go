package tensor

import (
	"context"
	"reflect"
	"runtime/pprof"
	"unsafe"
)

// evaluationLabel marks a goroutine inside NoGrad. Profiler labels are all that a goroutine hands to those it starts.
const evaluationLabel = "scoria.nograd"

// The runtime keeps these two for outside use: see go.dev/issue/67401. Package pprof itself can read only a context's
// labels.

//go:linkname goroutineLabels runtime/pprof.runtime_getProfLabel
func goroutineLabels() unsafe.Pointer

//go:linkname setGoroutineLabels runtime/pprof.runtime_setProfLabel
func setGoroutineLabels(labels unsafe.Pointer)

// labelled is a context that has a goroutine's labels, and nothing else.
type labelled struct {
	context.Context //nolint:containedctx // it is a context
	labels          any
}

func (l labelled) Value(any) any { return l.labels }

// keyProbe notes the key that it is asked for.
type keyProbe struct {
	context.Context //nolint:containedctx // it is a context
	key             *any
}

func (p keyProbe) Value(key any) any {
	*p.key = key
	return nil
}

// labelsType is the private type in which pprof keeps labels, whatever its layout.
var labelsType = func() reflect.Type {
	var key any
	made := pprof.WithLabels(keyProbe{context.Background(), &key}, pprof.Labels())
	return reflect.TypeOf(made.Value(key)).Elem()
}()

var (
	evaluationLabels = pprof.Labels(evaluationLabel, "true")
	onlyEvaluation   = pprof.WithLabels(context.Background(), evaluationLabels)
)

func contextOf(labels unsafe.Pointer) context.Context {
	return labelled{context.Background(), reflect.NewAt(labelsType, labels).Interface()}
}

func marksEvaluation(labels unsafe.Pointer) (found bool) {
	if labels != nil {
		_, found = pprof.Label(contextOf(labels), evaluationLabel)
	}
	return found
}

// handDownEvaluation runs f so that the goroutines which it starts evaluate, for as long as they live.
func handDownEvaluation(f func()) {
	before := goroutineLabels()
	switch {
	case before == nil:
		pprof.SetGoroutineLabels(onlyEvaluation)
	case !marksEvaluation(before):
		pprof.SetGoroutineLabels(pprof.WithLabels(contextOf(before), evaluationLabels))
	}
	marked := goroutineLabels()
	defer func() {
		// Labels that f has set are the program's own, and stay.
		if goroutineLabels() == marked {
			setGoroutineLabels(before)
		}
	}()
	f()
}

// Evaluating reports whether the goroutine is inside NoGrad, or was started there. A Grad inside NoGrad records
// gradients, but still evaluates.
func Evaluating() bool { return current().evaluating || marksEvaluation(goroutineLabels()) }

// Listen runs f, and calls the listener with all that f announces on this goroutine.
func Listen(listener func(any), f func()) {
	within(func(s *state) {
		s.listener = listener
		f()
	})
}

// Announce gives a value to the goroutine's listener, if it has one.
func Announce(value any) {
	if listener := current().listener; listener != nil {
		listener(value)
	}
}
