package tensor

import (
	"iter"
	"path"
	"runtime"
	"strings"
)

// site is where an op was called.
type site struct {
	file      string
	line      int
	layer     string // the innermost method of package nn on the way there
	composite string // the op of which it is a step
}

// Frames yields the goroutine's stack, from the inside out.
func Frames() iter.Seq[runtime.Frame] {
	return func(yield func(runtime.Frame) bool) {
		callers := make([]uintptr, 256)
		frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers)])
		for more := true; more; {
			var frame runtime.Frame
			if frame, more = frames.Next(); !yield(frame) {
				return
			}
		}
	}
}

// currentSite is that of the step that is being replayed, or else found on the stack.
func currentSite() *site {
	s := current()
	if s.site != nil {
		return s.site
	}
	at := &site{}
	if s.composite != nil {
		at.composite = s.composite.name
	}
	for frame := range Frames() {
		if !isLibrary(frame) {
			at.file, at.line = frame.File, frame.Line
			break
		}
		if name := path.Base(frame.Function); at.layer == "" && strings.HasPrefix(name, "nn.") && strings.HasSuffix(name, ".Forward") {
			at.layer = strings.NewReplacer("(*", "", ")", "", ".Forward", "").Replace(name)
		}
	}
	return at
}

// siteOfStep is nil outside a search for NaNs, since a look at the stack costs more than many an op.
func siteOfStep() *site {
	if current().nans == nil {
		return nil
	}
	return currentSite()
}
