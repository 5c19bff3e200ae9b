package tensor

// Untraced runs f at once, even inside a traced function, and frees every tensor that it does not keep. f must not use
// the trace's tensors.
func Untraced(f func()) {
	within(func(s *state) {
		s.trace, s.scope, s.recorder = nil, nil, nil
		_, _ = s.runScope(func() ([]*Tensor, error) {
			f()
			return nil, nil
		})
	})
}
