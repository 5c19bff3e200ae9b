package nn

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// layerOutput is what a Sequential announces of each of its layers.
type layerOutput struct {
	place *Layer
	y     *oa.Matrix
}

// shapeWatch follows a forward pass. A module's guard says when a call of it begins, and the stack says when that has ended.
type shapeWatch struct {
	names  map[any]string // by a module's identity, or its place in a Sequential
	open   []*moduleCall
	makers map[*tensor.Tensor][]*moduleCall
	shapes map[string][]int
}

type moduleCall struct {
	name  string
	stack []string // its functions, from the outside in
}

var errTraced = errors.New("the trace has served")

// outputShapes returns those that a trace of forward shows, by the names of modules.
func outputShapes(call string, m Module, forward func() *oa.Matrix) (map[string][]int, error) {
	if forward == nil {
		return nil, nil
	}
	w := shapeWatch{names: map[any]string{}, makers: map[*tensor.Tensor][]*moduleCall{}, shapes: map[string][]int{}}
	w.learn("", m)
	for name, module := range Modules(m) {
		w.learn(name, module)
	}
	plan := tensor.NewPlan(func([]*tensor.Tensor) (_ []*tensor.Tensor, err error) {
		tensor.Listen(w.hear, func() {
			_, _, err = tensor.Record(call, nil, func([]*tensor.Tensor) ([]*tensor.Tensor, error) {
				y := forward()
				w.open, w.shapes[""] = nil, y.Shape()
				w.use((*tensor.Tensor)(y))
				return []*tensor.Tensor{(*tensor.Tensor)(y)}, nil
			})
		})
		if err != nil {
			return nil, err
		}
		return nil, errTraced
	})
	defer plan.Close()
	if _, err := plan.Describe(call, nil); !errors.Is(err, errTraced) {
		return nil, err
	}
	return w.shapes, nil
}

// identityOf is the same for a pointer that has been converted, as an LSTM's is to a Recurrent's.
func identityOf(pointer any) [2]uintptr {
	return [2]uintptr{reflect.ValueOf(pointer).Pointer(), reflect.TypeOf(pointer).Elem().Size()}
}

func (w *shapeWatch) learn(name string, m Module) {
	if layers, is := m.(Sequential); is {
		for i := range layers {
			w.names[&layers[i]] = joinNames(name, strconv.Itoa(i))
		}
	}
	if name != "" && reflect.TypeOf(m).Kind() == reflect.Pointer {
		w.names[identityOf(m)] = name
	}
}

func (w *shapeWatch) hear(event any) {
	switch event := event.(type) {
	case layerOutput:
		if name, known := w.names[event.place]; known {
			w.shapes[name] = event.y.Shape()
		}
	case tensor.Guarded:
		if name, known := w.names[identityOf(event.Pointer)]; known {
			w.enter(name, stackTo(reflect.TypeOf(event.Pointer).Elem()))
		}
	case tensor.Recorded:
		stack := functionsOnStack()
		w.open = slices.DeleteFunc(w.open, func(call *moduleCall) bool { return !call.isOn(stack) })
		w.use(event.Inputs...)
		for _, result := range event.Results {
			w.makers[result] = slices.Clone(w.open)
		}
	}
}

// enter begins a call, which ends any other that was as deep.
func (w *shapeWatch) enter(name string, stack []string) {
	again := slices.ContainsFunc(w.open, func(call *moduleCall) bool { return call.name == name && call.isOn(stack) })
	if len(stack) > 0 && !again {
		w.open = slices.DeleteFunc(w.open, func(call *moduleCall) bool { return !call.isOn(stack[:len(stack)-1]) })
		w.open = append(w.open, &moduleCall{name, stack})
	}
}

// use takes a value for the output of the calls that made it and have ended.
func (w *shapeWatch) use(values ...*tensor.Tensor) {
	for _, value := range values {
		for _, call := range w.makers[value] {
			if w.shapes[call.name] == nil && !slices.Contains(w.open, call) {
				w.shapes[call.name] = value.Shape()
			}
		}
	}
}

func (c *moduleCall) isOn(stack []string) bool {
	return len(c.stack) <= len(stack) && slices.Equal(c.stack, stack[:len(c.stack)])
}

func functionsOnStack() (functions []string) {
	for frame := range tensor.Frames() {
		functions = append(functions, frame.Function)
	}
	slices.Reverse(functions)
	return functions
}

// stackTo returns the stack as far as the outermost method of a type, or nothing.
func stackTo(module reflect.Type) []string {
	stack, receiver := functionsOnStack(), ".(*"+module.Name()+")."
	return stack[:slices.IndexFunc(stack, func(function string) bool { return strings.Contains(function, receiver) })+1]
}
