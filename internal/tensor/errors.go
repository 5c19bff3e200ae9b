package tensor

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/scoria-ml/scoria/internal/abi"
)

// failure is an error of one of abi's kinds, from a named call.
type failure struct {
	kind    error
	message string
}

func (f *failure) Error() string { return f.message }
func (f *failure) Unwrap() error { return f.kind }

// Errorf returns an error of the kind, whose message starts with the call's name.
func Errorf(kind error, call, format string, args ...any) error {
	return &failure{kind, call + ": " + fmt.Sprintf(format, args...)}
}

func statusError(call string, status abi.Status, record *abi.Call) error {
	if status == abi.OK {
		return nil
	}
	return &failure{status.Kind(), call + ": " + abi.Text(record.Message[:])}
}

// located is an error that a tensor carries, with the place where the user's code caused it.
type located struct {
	error
	file string
	line int
}

func (l *located) Error() string { return fmt.Sprintf("%v (at %s:%d)", l.error, l.file, l.line) }
func (l *located) Unwrap() error { return l.error }

// Chain returns t, or a tensor that carries err.
func Chain(t *Tensor, err error) *Tensor {
	if err == nil {
		return t
	}
	if _, carried := err.(*located); !carried { //nolint:errorlint // a wrapped one was caused somewhere else
		err = locate(err)
	}
	return &Tensor{err: err}
}

func locate(err error) error {
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); !isLibrary(frame) {
			return &located{err, filepath.Base(frame.File), frame.Line}
		}
	}
	return err
}

func isLibrary(frame runtime.Frame) bool {
	name, ours := strings.CutPrefix(frame.Function, "github.com/scoria-ml/scoria/")
	if !ours || strings.HasSuffix(frame.File, "_test.go") {
		return false
	}
	for _, library := range []string{"oa", "tenzr", "mila", "internal/tensor", "internal/transform", "internal/spmd"} {
		if strings.HasPrefix(name, library) {
			return true
		}
	}
	return false
}
