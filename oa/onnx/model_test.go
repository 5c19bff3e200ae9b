package onnx_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

// timesLength multiplies x by its own length.
var timesLength = input("x", graph.Float, -1) + node("Shape", "x", "s") + node("Cast", "s", "n", attribute("to", 1)) +
	node("Mul", "x n", "y") + output("y")

func ones(e *oa.Engine, shape ...int) *oa.Matrix { return enginetest.Must(oa.Ones(e, shape)) }

func TestWrongInputsGetClearErrors(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	m := load(t, e, timesLength)
	if got := fmt.Sprint(m.Inputs(), m.Metadata().Opsets); got != "[x tensor(float) [n]] map[:17]" {
		t.Errorf("it is described as %s", got)
	}
	closed := ones(e, 1)
	_ = closed.Close()
	for _, c := range []struct {
		inputs tensors
		kind   error
		text   string
	}{
		{nil, oa.ErrArgument, `inputs ["x"] are missing`},
		{tensors{"x": nil}, oa.ErrArgument, `inputs ["x"] are missing`},
		{tensors{"X": ones(e, 1)}, oa.ErrArgument, `no inputs ["X"]; it takes ["x"]`},
		{tensors{"x": ones(e, 1, 2)}, oa.ErrShape, `input "x": it must have shape [n], not [1 2]`},
		{tensors{"x": ones(e, 1).Cast(oa.I64)}, oa.ErrDType, "must be F32, not I64"},
		{tensors{"x": ones(enginetest.Open(t, "cpu"), 1)}, oa.ErrEngineMismatch, `input "x"`},
		{tensors{"x": closed}, oa.ErrClosed, `input "x"`},
	} {
		if _, err := m.Run(t.Context(), c.inputs); !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("got %v, want %q", err, c.text)
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := m.Run(ended, tensors{"x": ones(e, 1)}); !errors.Is(err, context.Canceled) {
		t.Errorf("after a cancel: %v", err)
	}
	_ = m.Close()
	if _, err := m.Run(t.Context(), tensors{"x": ones(e, 1)}); !errors.Is(err, oa.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
	for _, m := range []*onnx.Model{nil, {}} {
		if _, err := m.Run(t.Context(), nil); err == nil || m.Inputs() != nil || m.Outputs() != nil || m.Close() != nil {
			t.Error("a model that was not loaded does something")
		}
	}
	if _, err := onnx.LoadBytes(nil, file(17, timesLength)); !errors.Is(err, oa.ErrArgument) {
		t.Errorf("without an engine: %v", err)
	}
}

func TestShapeArithmeticStaysOnTheHost(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		m, x := load(t, e, timesLength), ones(e, 3)
		before := e.Stats()
		y := run(t, m, tensors{"x": x})["y"]
		if after := e.Stats(); after.HostWaits != before.HostWaits || after.Dispatches != before.Dispatches+1 {
			t.Errorf("from %+v to %+v", before, after)
		}
		expect(t, y, 3, 3, 3)
	})
}

// There are more lengths than plans, so runs meet evictions.
func TestManyGoroutinesAndShapes(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	m := load(t, e, timesLength)
	var group sync.WaitGroup
	for first := range 8 {
		group.Go(func() {
			for n := first / 2; n < 600; n += 2 {
				outputs, err := m.Run(t.Context(), tensors{"x": ones(e, n)})
				if got, _ := outputs["y"].ReadF32(); err != nil || !slices.Equal(got, slices.Repeat([]float32{float32(n)}, n)) {
					t.Errorf("wrong for %d: %v", n, err)
				}
			}
		})
	}
	group.Wait()
}

func TestShapesMayDependOnData(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		m := load(t, e, input("x", graph.Float, 4), input("to", graph.Int64, -1), node("Relu", "x", "r"), node("NonZero", "r", "at"),
			node("Gather", "r at", "kept"), node("Reshape", "kept to", "shaped"), node("Neg", "shaped", "y"), output("y"))
		for _, c := range []struct {
			x     []float32
			shape []int
			want  []float64
		}{
			{[]float32{1, -2, 3, 0}, []int{2, 1}, []float64{-1, -3}},
			{[]float32{-1, 5, 0, 6}, []int{1, 2}, []float64{-5, -6}},
			{[]float32{1, 2, 3, 0}, []int{3, 1}, []float64{-1, -2, -3}},
		} {
			y := run(t, m, tensors{"x": matrix(e, []int{4}, c.x...), "to": matrix(e, []int{2}, int64(c.shape[0]), -1)})["y"]
			if expect(t, y, c.want...); !slices.Equal(y.Shape(), c.shape) {
				t.Errorf("the shape is %v, want %v", y.Shape(), c.shape)
			}
		}
	})
}

func TestResultsShareNothing(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		m := load(t, e, x2, input("to", graph.Int64, 1), constant("w", []int{2000}, slices.Repeat([]float32{1}, 2000)...), node("Abs", "x", "a"),
			node("Identity", "a", "b"), node("Reshape", "x to", "c"), node("Reshape", "w to", "d"), node("Reshape", "a to", "f"),
			output("x", "w", "a", "b", "c", "d", "f"))
		inputs := tensors{"x": ones(e, 2), "to": matrix(e, []int{1}, int64(-1))}
		for range 2 {
			for _, y := range run(t, m, inputs) {
				expect(t, y, slices.Repeat([]float64{1}, y.NumElements())...)
				_, _ = y.Zero(), y.Close()
			}
		}
	})
}

func TestInputsMayBeViewsOrTheSameMatrix(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	m := load(t, e, input("a", graph.Float, 2, 2), input("b", graph.Float, 2, 2), node("Flatten", "a", "f", attribute("axis", 0)),
		node("Sub", "a b", "y"), output("y", "f"))
	x := matrix(e, []int{2, 2}, float32(1), 2, 3, 4)
	expect(t, run(t, m, tensors{"a": x, "b": x})["y"], 0, 0, 0, 0)
	turned := run(t, m, tensors{"a": x.Permute(1, 0), "b": x})
	expect(t, turned["y"], 0, 1, -1, 0)
	expect(t, turned["f"], 1, 3, 2, 4)
}

func TestRunInsideAPlan(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	m := load(t, e, timesLength)
	plan := oa.Capture(func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
		outputs, err := m.Run(t.Context(), tensors{"x": in[0]})
		return []*oa.Matrix{outputs["y"].Neg()}, err
	})
	for _, x := range []float32{1, 2} {
		expect(t, enginetest.Must(plan.Run(t.Context(), matrix(e, []int{2}, x, x)))[0], -2*float64(x), -2*float64(x))
	}
}
