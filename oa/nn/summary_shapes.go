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

// shapeWatch follows a forward pass. A layer says when its Forward begins, by its guard, and the stack says when it has ended.
type shapeWatch struct {
	names  map[any]string // by a layer's pointer, or its place in a Sequential
	open   []openForward
	shapes map[string][]int
}

type openForward struct {
	name  string
	stack []string // its functions, from the outside in
}

var errTraced = errors.New("the trace has served")

// outputShapes returns those that a trace of forward shows, by the names of modules.
func outputShapes(call string, m Module, forward func() *oa.Matrix) (map[string][]int, error) {
	if forward == nil {
		return nil, nil
	}
	w := shapeWatch{names: map[any]string{}, shapes: map[string][]int{}}
	w.learn("", m)
	for name, module := range Modules(m) {
		w.learn(name, module)
	}
	plan := tensor.NewPlan(func([]*tensor.Tensor) (_ []*tensor.Tensor, err error) {
		tensor.Listen(w.hear, func() {
			_, _, err = tensor.Record(call, nil, func([]*tensor.Tensor) ([]*tensor.Tensor, error) {
				y := forward()
				w.shapes[""] = y.Shape()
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

func (w *shapeWatch) learn(name string, m Module) {
	if layers, is := m.(Sequential); is {
		for i := range layers {
			w.names[&layers[i]] = joinNames(name, strconv.Itoa(i))
		}
	}
	if _, is := m.(Layer); is && name != "" && reflect.TypeOf(m).Kind() == reflect.Pointer {
		w.names[m] = name
	}
}

func (w *shapeWatch) hear(event any) {
	switch event := event.(type) {
	case layerOutput:
		if name, known := w.names[event.place]; known {
			w.leave(forwardsOnStack(), false)
			w.shapes[name] = event.y.Shape()
		}
	case tensor.Guarded:
		if name, known := w.names[event.Pointer]; known {
			stack := forwardsOnStack()
			w.leave(stack, true)
			w.open = append(w.open, openForward{name, stack})
		}
	case tensor.Made:
		w.leave(forwardsOnStack(), false)
		for _, call := range w.open {
			w.shapes[call.name] = event.Shape
		}
	}
}

// leave drops the calls that are not on the stack. One that begins takes the place of another as deep.
func (w *shapeWatch) leave(stack []string, begins bool) {
	w.open = slices.DeleteFunc(w.open, func(call openForward) bool {
		depth := len(call.stack)
		return depth == 0 || depth > len(stack)-tensor.Flag(begins) || !slices.Equal(call.stack, stack[:depth])
	})
}

func forwardsOnStack() (functions []string) {
	for frame := range tensor.Frames() {
		if strings.HasSuffix(frame.Function, ".Forward") {
			functions = append(functions, frame.Function)
		}
	}
	slices.Reverse(functions)
	return functions
}
