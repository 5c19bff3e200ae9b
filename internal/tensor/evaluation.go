package tensor

// evaluation marks a goroutine inside NoGrad.
var evaluation = newMark("scoria.nograd")

// Evaluating reports whether the goroutine is inside NoGrad, or was started there. A Grad inside NoGrad records
// gradients, but still evaluates.
func Evaluating() bool { return current().evaluating || evaluation.isSet() }

// Listen runs f, and calls the listener with all that f announces on this goroutine.
func Listen(listener func(any), f func()) {
	within(func(s *state) {
		s.listener = listener
		f()
	})
}

// What a trace and a tape announce.
type (
	// Guarded is a value that a traced function has given to Guard.
	Guarded struct{ Pointer any }
	// Recorded is a step that a tape has just noted.
	Recorded struct{ Inputs, Results []*Tensor }
)

// Announce gives a value to the goroutine's listener, if it has one.
func Announce(value any) {
	if listener := current().listener; listener != nil {
		listener(value)
	}
}
