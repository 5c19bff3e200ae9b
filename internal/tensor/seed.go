package tensor

import "github.com/scoria-ml/scoria/internal/abi"

// SeedState returns the state of the engine's implicit seeds.
func (e *Engine) SeedState() uint64 {
	state := e.Stats().RNGState
	// A replay would draw its seeds without the function's seeing or setting them.
	if recording := current().trace; recording != nil {
		recording.needsCalls = true
	}
	return state
}

// SetSeedState sets it. A trace puts the old state back when it ends.
func (e *Engine) SetSeedState(state uint64) {
	if recording := current().trace; recording != nil {
		before := e.SeedState()
		recording.undo = append(recording.undo, func() { e.seed(before) })
	}
	e.seed(state)
}

func (e *Engine) seed(state uint64) {
	_ = e.Do("SetRNGSeed", abi.SeedEngine, state) // a closed engine draws nothing more
}
