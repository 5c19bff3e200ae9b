package tests

import (
	"context"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/scoria-ml/scoria/oa"
)

// programTypes leaves Vulkan one dtype, which halves the shaders to compile.
func programTypes(e *oa.Engine) []oa.DType { return []oa.DType{oa.F32, oa.I32}[:rounds(e, 2, 1)] }

func TestViewsWritesAndCloseFollowTheModel(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		t.Run("collector off", func(t *testing.T) {
			defer debug.SetGCPercent(debug.SetGCPercent(-1))
			property(t, rounds(e, 100, 15), func(t *rapid.T) { followModel(t, e, func() {}) })
		})
		t.Run("collector forced", func(t *testing.T) {
			property(t, rounds(e, 10, 4), func(t *rapid.T) { followModel(t, e, runtime.GC) })
		})
	})
}

func followModel(t *rapid.T, e *oa.Engine, afterEachOp func()) {
	a := newAuthor(t, programTypes(e)...)
	first := a.array()
	a.adopt(fresh(first))
	x := matrices{first.on(e)}
	for range 1 + a.choose(40) {
		a.extend()
		for _, s := range a.steps {
			var err error
			x, err = s.run(x)
			check(t, err)
			afterEachOp()
		}
		a.steps = nil

		i := a.any()
		switch action := a.choose(8); {
		case action < 2 && len(a.open) > 1:
			t.Logf("x%d is dropped; closed: %v", i, action == 0)
			if action == 0 {
				check(t, x[i].Close(), x[i].Close())
				expectError(t, x[i].Zero(), oa.ErrClosed)
			}
			x[i], a.open = nil, slices.DeleteFunc(a.open, func(j int) bool { return j == i })
			afterEachOp()
		case action == 2:
			values := a.views[i].values().data
			place := a.choose(len(values))
			expectEqual(t, "At", must(x[i].At(place)), values[place])
		case action == 3:
			a.expectView(x[i], i)
		}
	}
	for _, i := range a.open {
		a.expectView(x[i], i)
	}
}

// The program starts from views of two arrays. Some are its inputs and it closes over the others, so all may alias.
func TestCapturedProgramsAgreeWithEagerOnes(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		property(t, rounds(e, 600, 15), func(t *rapid.T) { scoped(func() { compareWithEager(t, e) }) })
	})
}

func compareWithEager(t *rapid.T, e *oa.Engine) {
	a := newAuthor(t, programTypes(e)...)
	roots := []array{a.array(), a.array()}
	a.adopt(fresh(roots[0]))
	a.adopt(fresh(roots[1]))
	for range a.choose(3) {
		i := a.any()
		a.addView(i, a.views[i])
	}
	preamble, outer := a.steps, len(a.views)
	var inputs, outputs []int
	for i := range outer {
		if a.choose(2) == 0 {
			inputs = append(inputs, i)
		}
	}
	t.Logf("the function starts here, with the inputs %v", inputs)
	a.steps = nil
	for range 1 + a.choose(25) {
		a.extend()
	}
	for range a.choose(4) {
		outputs = append(outputs, a.any())
	}

	perform := func(steps []step, x matrices) (_ matrices, err error) {
		for _, s := range steps {
			if x, err = s.run(x); err != nil {
				return nil, err
			}
		}
		return x, nil
	}
	only := func(x matrices, places []int) (chosen matrices) {
		for _, i := range places {
			chosen = append(chosen, x[i])
		}
		return chosen
	}
	start := must(perform(preamble, matrices{roots[0].on(e), roots[1].on(e)}))
	initial := make(matrices, outer)
	for i, m := range start {
		initial[i] = m.Clone()
	}
	f := func(in ...*oa.Matrix) (matrices, error) {
		x := slices.Clone(start)
		for j, i := range inputs {
			x[i] = in[j]
		}
		x, err := perform(a.steps, x)
		if err != nil {
			return nil, err
		}
		return only(x, outputs), nil
	}
	p := oa.Capture(f)
	defer p.Close()
	replay := func(in ...*oa.Matrix) (matrices, error) { return p.Run(context.Background(), in...) }

	for _, call := range []func(...*oa.Matrix) (matrices, error){f, replay, replay} {
		results, err := call(only(start, inputs)...)
		check(t, err)
		for j, i := range outputs {
			a.expectView(results[j], i)
		}
		for i, m := range start {
			a.expectView(m, i)
		}
		for i, m := range start {
			check(t, m.CopyFrom(initial[i]))
		}
	}
}
