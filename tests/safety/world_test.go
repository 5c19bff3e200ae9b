package safety

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

var fuzzTrace = flag.Bool("fuzz.trace", false, "print each call before it is made, to find the one that crashes")

const (
	// The memory limit turns a huge result into an error, and so keeps every call short.
	fuzzMemory = 2 << 20
	// A larger view needs no memory, but reading it takes long.
	mostElements = 1 << 13
	shelfSize    = 24
	patience     = 5 * time.Minute
)

// world is the engines, and the values that earlier calls made, which later ones take. Goroutines may share it.
type world struct {
	t               *testing.T
	engine, foreign *oa.Engine
	*rand.Rand
	nesting atomic.Int32 // callbacks in progress
	calls   atomic.Int64

	mutex   sync.Mutex
	shelves map[reflect.Type][]reflect.Value
}

// sharedSource is SplitMix64, which any goroutine may draw from.
type sharedSource struct{ state atomic.Uint64 }

func (s *sharedSource) Uint64() uint64 {
	z := s.state.Add(0x9e3779b97f4a7c15)
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

func newWorld(t *testing.T, device string, seed uint64) *world {
	source := new(sharedSource)
	source.state.Store(seed)
	return &world{
		t:       t,
		engine:  enginetest.Open(t, device, oa.WithMemoryLimit(fuzzMemory), oa.WithThreads(3)),
		foreign: enginetest.Open(t, "cpu", oa.WithMemoryLimit(fuzzMemory), oa.WithCacheLimit(0)),
		Rand:    rand.New(source),
		shelves: map[reflect.Type][]reflect.Value{},
	}
}

func (w *world) oneIn(n int) bool { return w.IntN(n) == 0 }

func pick[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

// shelve keeps a value for later calls. The one that it displaces is left to the collector.
func (w *world) shelve(kind reflect.Type, v reflect.Value) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	shelf := w.shelves[kind]
	w.shelves[kind] = append(shelf[len(shelf)/shelfSize:len(shelf):len(shelf)], v)
}

// recall returns one of the latest values of a kind.
func (w *world) recall(kind reflect.Type, latest int) (reflect.Value, bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	shelf := w.shelves[kind]
	if len(shelf) == 0 {
		return reflect.Value{}, false
	}
	return shelf[len(shelf)-1-w.IntN(min(latest, len(shelf)))], true
}

// outcome is what a call gave.
type outcome struct {
	err       error
	matrices  []*oa.Matrix
	functions []function
}

// invoke makes a call, and fails the test if it panics, hangs or meets an internal error.
func (w *world) invoke(f function, args []reflect.Value) (result outcome) {
	if *fuzzTrace {
		fmt.Fprintln(os.Stderr, describe(f, args))
	}
	w.calls.Add(1)
	watchdog := time.AfterFunc(patience, func() { panic("no return from " + describe(f, args)) })
	defer func() {
		watchdog.Stop()
		if cause := recover(); cause != nil {
			w.t.Errorf("%s panics: %v\n%s", describe(f, args), cause, debug.Stack())
			result.err = errors.New("panic")
		}
	}()
	call := f.value.Call
	if f.value.Type().IsVariadic() {
		call = f.value.CallSlice
	}
	for _, value := range call(args) {
		w.harvest(value, &result)
	}
	if result.err != nil && isInternal(result.err) {
		w.t.Errorf("%s: internal error: %v", describe(f, args), result.err)
	}
	return result
}

func isInternal(err error) bool {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error() == "internal error"
}

// harvest shelves all that a result holds.
func (w *world) harvest(v reflect.Value, result *outcome) {
	kind := v.Type()
	switch {
	case isTensor(kind):
		m := asMatrix(v)
		if m != nil && result.err == nil {
			result.err = m.Err()
		}
		if m.Err() == nil && m.NumElements() <= mostElements && (m.Engine() == w.engine || m.Engine() == w.foreign) {
			result.matrices = append(result.matrices, m)
			w.shelve(matrixType, reflect.ValueOf(m))
		}
	case kind == errorType:
		if !v.IsNil() {
			result.err = v.Interface().(error)
		}
	case kind == engineType:
		if e := v.Interface().(*oa.Engine); e != w.engine && e != w.foreign {
			_ = e.Close()
		}
	case kind.Kind() == reflect.Slice && kind.Elem().Kind() == reflect.Pointer:
		for _, element := range v.Seq2() {
			w.harvest(element, result)
		}
	case kind.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				w.harvest(value, result)
			}
		}
		w.shelve(kind, v)
	case isLargeModule(v):
	case (kind.Kind() == reflect.Pointer || kind.Kind() == reflect.Func) && !v.IsNil():
		if kind.Kind() == reflect.Func && kind.CanSeq2() {
			for range v.Seq2() { //nolint:revive // an iterator does its work only when it is drained
			}
		}
		w.shelve(kind, v)
		// What Grad returns, for example, is there to be called.
		if kind.Kind() == reflect.Func && kind.Name() == "" {
			returned := function{"a returned " + kind.String(), v}
			result.functions = append(result.functions, returned)
			w.shelve(functionType, reflect.ValueOf(returned))
		}
	}
}

// isLargeModule finds those that would fill the engine from their shelf, and so starve later calls.
func isLargeModule(v reflect.Value) bool {
	elements := 0
	if module, is := v.Interface().(nn.Module); is {
		for _, m := range module.State() {
			elements += m.NumElements()
		}
	}
	return elements > mostElements
}

func describe(f function, args []reflect.Value) string { return f.name + "(" + listOf(args) + ")" }

func listOf(values []reflect.Value) string {
	var parts []string
	for _, v := range values {
		parts = append(parts, textOf(v))
	}
	return strings.Join(parts, ", ")
}

func textOf(v reflect.Value) string {
	var parts []reflect.Value
	switch kind := v.Kind(); {
	case isTensor(v.Type()):
		m := asMatrix(v)
		if m.Err() != nil {
			return "<unusable>"
		}
		return fmt.Sprintf("<%v %v strides %v grad %v>", m.DType(), m.Shape(), m.Stride(), m.RequiresGrad())
	case kind == reflect.Slice && v.Len() <= 16:
		for _, element := range v.Seq2() {
			parts = append(parts, element)
		}
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				parts = append(parts, value)
			}
		}
	case kind < reflect.Chan || kind == reflect.String:
		return fmt.Sprint(v)
	default:
		return v.Type().String()
	}
	return "{" + listOf(parts) + "}"
}
