package tensor

import (
	"context"
	"reflect"
	"runtime/pprof"
	"unsafe"
)

// mark is a profiler label, which is all that a goroutine hands to those it starts.
type mark struct {
	key    string
	labels pprof.LabelSet
	alone  context.Context //nolint:containedctx // pprof takes labels in no other form
}

func newMark(key string) *mark {
	labels := pprof.Labels(key, "true")
	return &mark{key, labels, pprof.WithLabels(context.Background(), labels)}
}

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

func contextOf(labels unsafe.Pointer) context.Context {
	return labelled{context.Background(), reflect.NewAt(labelsType, labels).Interface()}
}

func (m *mark) isSet() (found bool) {
	if labels := goroutineLabels(); labels != nil {
		_, found = pprof.Label(contextOf(labels), m.key)
	}
	return found
}

// handDown runs f so that the goroutines which it starts have the mark, for as long as they live.
func (m *mark) handDown(f func()) {
	before := goroutineLabels()
	switch {
	case before == nil:
		pprof.SetGoroutineLabels(m.alone)
	case !m.isSet():
		pprof.SetGoroutineLabels(pprof.WithLabels(contextOf(before), m.labels))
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
