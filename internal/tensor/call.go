package tensor

import (
	"runtime"

	"github.com/scoria-ml/scoria/cgo"
	"github.com/scoria-ml/scoria/internal/abi"
)

// call is one trip into the core on behalf of a goroutine.
type call struct {
	abi.Call
	name    string
	engine  *Engine
	state   *state
	lane    lane
	done    <-chan struct{} // ends the wait at the gate
	status  abi.Status
	retries uint8
}

// begin checks the inputs and appends their handles. The engine is theirs if e is nil.
func (c *call) begin(name string, e *Engine, inputs []*Tensor, handles []abi.Handle) ([]abi.Handle, error) {
	for _, t := range inputs {
		if !t.Usable() {
			return nil, firstError(name, inputs)
		}
		handles = append(handles, abi.Handle(t.handle.Load()))
	}
	if e == nil && len(inputs) > 0 {
		e = inputs[0].engine
	} else if err := e.Check(name); err != nil {
		return nil, err
	}
	if c.name, c.engine, c.Engine = name, e, e.handle; c.state == nil {
		c.state = current()
	}
	if c.state.noGrad {
		c.NoGrad = 1
	}
	var err error
	if c.state.trace != nil {
		for _, t := range inputs {
			c.state.trace.touch(t)
		}
		c.Trace, err = c.state.trace.on(name, e)
	}
	return handles, err
}

// firstError prefers an error that an input carries, since that one came first.
func firstError(name string, inputs []*Tensor) (err error) {
	for _, t := range inputs {
		if t != nil && t.err != nil {
			return t.err
		}
		if err == nil {
			err = t.Check(name)
		}
	}
	return err
}

// pass calls the core through f, when the engine's gate has room.
func (c *call) pass(f func() abi.Status) abi.Status {
	g := c.engine.gates[c.lane]
	if !g.enter(c.done) {
		return abi.Canceled
	}
	status := f()
	g.leave()
	return status
}

// run is pass, repeated while there is memory to free for it.
func (c *call) run(f func() abi.Status) {
	for again := true; again; {
		c.status = c.pass(f)
		// A call that has changed something cannot be repeated, but the next one gains from the room.
		again = c.status == abi.OutOfMemory && c.makeRoom() && c.Started == 0
	}
}

// makeRoom frees garbage the first time, and plans' idle arenas the second.
func (c *call) makeRoom() bool {
	c.retries++
	if c.retries == 1 {
		current().scope.loosen()
		collect()
		return true
	}
	return c.retries == 2 && c.engine.Do(c.name, abi.ReleaseCache, 0) == nil
}

// end returns the call's error. The inputs stay alive until here, so that no cleanup frees one that is in use.
func (c *call) end(inputs []*Tensor) error {
	runtime.KeepAlive(inputs)
	runtime.KeepAlive(c.engine)
	if c.status == abi.OK {
		return nil
	}
	return c.engine.errorOf(c.name, c.status, &c.Call)
}

func (c *call) adopt(made *abi.Tensor) *Tensor {
	owner := c.state.scope
	t := newTensor(c.engine, owner, made)
	if owner == nil {
		c.engine.observe(c.LiveBytes)
	} else {
		owner.note(c.engine, c.LiveBytes)
	}
	return t
}

func (c *call) adoptAll(made []abi.Tensor) []*Tensor {
	results := make([]*Tensor, len(made))
	for i := range made {
		results[i] = c.adopt(&made[i])
	}
	return results
}

// Args are an op's attributes, in the order in which the core reads them.
type Args struct {
	Ints  []int
	Reals []float64
}

// Ints returns attributes that start with these integers.
func Ints(values ...int) Args { return Args{Ints: values} }

// Reals returns attributes that start with these reals.
func Reals(values ...float64) Args { return Args{Reals: values} }

// Lists returns attributes that start with these lists.
func Lists(lists ...[]int) Args { return Args{}.Lists(lists...) }

// And adds integers.
func (a Args) And(values ...int) Args { return Args{append(a.Ints, values...), a.Reals} }

// Lists adds lists.
func (a Args) Lists(lists ...[]int) Args {
	for _, list := range lists {
		a.Ints = append(append(a.Ints, len(list)), list...)
	}
	return a
}

// Flag returns a bool as the integer that the core reads.
func Flag(on bool) int {
	if on {
		return 1
	}
	return 0
}

func (c *call) apply(name string, e *Engine, op abi.Op, args Args, inputs []*Tensor, made []abi.Tensor) error {
	var few [6]abi.Handle
	handles, err := c.begin(name, e, inputs, few[:0])
	if err != nil {
		return err
	}
	ints := c.state.withPrecision(op, args.Ints)
	c.run(func() abi.Status { return cgo.Apply(&c.Call, op, handles, ints, args.Reals, made) })
	return c.end(inputs)
}

// Apply runs an op that has one result.
func Apply(name string, op abi.Op, args Args, inputs ...*Tensor) (*Tensor, error) {
	return ApplyOn(name, nil, op, args, inputs...)
}

// ApplyOn is Apply for ops that may have no input to name the engine.
func ApplyOn(name string, e *Engine, op abi.Op, args Args, inputs ...*Tensor) (*Tensor, error) {
	c := call{state: current()}
	if c.state.observes() {
		return only(invokeOp(name, e, op, args, 1, inputs))
	}
	var made [1]abi.Tensor
	if err := c.apply(name, e, op, args, inputs, made[:]); err != nil {
		return nil, err
	}
	return c.adopt(&made[0]), nil
}

// ApplyMany runs an op that has that many results.
func ApplyMany(name string, op abi.Op, args Args, results int, inputs ...*Tensor) ([]*Tensor, error) {
	c := call{state: current()}
	if c.state.observes() {
		return invokeOp(name, nil, op, args, results, inputs)
	}
	made := make([]abi.Tensor, results)
	if err := c.apply(name, nil, op, args, inputs, made); err != nil {
		return nil, err
	}
	return c.adoptAll(made), nil
}

// Mutate runs an op that writes in place and has no result.
func Mutate(name string, op abi.Op, args Args, inputs ...*Tensor) error {
	c := call{state: current()}
	if c.state.observes() {
		_, err := invokeOp(name, nil, op, args, 0, inputs)
		return err
	}
	return c.apply(name, nil, op, args, inputs, nil)
}

// Do performs an action on the tensor, and returns its result if it has one. Only AddGradient takes other.
func (t *Tensor) Do(name string, action abi.TensorAction, other *Tensor) (*Tensor, error) {
	if action == abi.Watch || action == abi.Alias {
		return only(Invoke(name, Action(action), t))
	}
	if err := current().recorder.noteAction(name, t); err != nil {
		return nil, err
	}
	result, err := t.do(name, action, other)
	if err == nil && action == abi.Backward && searching() != nil {
		err = searching().checkSums(name)
	}
	return result, err
}

func (t *Tensor) do(name string, action abi.TensorAction, other *Tensor) (*Tensor, error) {
	inputs := []*Tensor{t, t}
	if action == abi.AddGradient {
		inputs[1] = other
	}
	var c call
	var made abi.Tensor
	handles, err := c.begin(name, nil, inputs, make([]abi.Handle, 0, 2))
	if err != nil {
		return nil, err
	}
	c.run(func() abi.Status { return cgo.TensorDo(&c.Call, action, handles[0], handles[1], &made) })
	if err := c.endWalk(inputs, nil); err != nil {
		return nil, err
	}
	if t.noteAction(action); c.state.trace != nil {
		c.state.trace.noteAction(t, action, made.Handle != 0)
	}
	if made.Handle == 0 {
		return nil, nil
	}
	if action == abi.Watch || action == abi.Alias {
		return c.adopt(&made), nil
	}
	// An accumulator lives as long as its leaf, whatever scope asks for it.
	owner := t.owner.Load()
	if !c.state.scope.isInside(owner) {
		owner = nil
	}
	if c.state.scope == nil {
		t.engine.observe(c.LiveBytes)
	}
	return newTensor(t.engine, owner, &made), nil
}

// FirstError returns why an input cannot be used, since that came first, or else the front end's own refusal.
func FirstError(name string, inputs []*Tensor, refusal error) error {
	if err := firstError(name, inputs); err != nil {
		return err
	}
	return refusal
}
