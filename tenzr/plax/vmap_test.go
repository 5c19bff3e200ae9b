package plax_test

import (
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

// batched is a trial on several examples. An input that is mapped has other values in each.
type batched struct {
	trial
	examples [][]host
	axes     []int
}

func (d *drawer) batch(op operation, size int) batched {
	d.ranks = []int{2, 3, 1, 4, 0}
	b := batched{trial: op.draw(d)}
	surely := d.between(0, len(b.inputs)-1)
	for i, input := range b.inputs {
		if b.axes = append(b.axes, d.between(0, len(input.shape))); i != surely && d.flag() {
			b.axes[i] = tenzr.Unmapped
		}
	}
	for example := range size {
		inputs := slices.Clone(b.inputs)
		for i, input := range inputs {
			if b.axes[i] != tenzr.Unmapped {
				inputs[i] = varied(input, example)
			}
		}
		b.examples = append(b.examples, inputs)
	}
	return b
}

// varied turns the elements round, and makes a lone one smaller.
func varied(h host, turns int) host {
	h = h.clone()
	switch n := len(h.data); {
	case n > 1:
		h.data = slices.Concat(h.data[turns%n:], h.data[:turns%n])
	case n == 1 && isFloat(h.dtype):
		h.data[0] = narrow(h.dtype, fromFloat(h.data[0].float()/float64(int(1)<<turns)))
	case n == 1:
		h.data[0] = narrow(h.dtype, h.data[0]^word(turns))
	}
	return h
}

func stack(like host, size, axis int, example func(int) host) host {
	parts := make([]host, size)
	for i := range parts {
		parts[i] = example(i)
	}
	return build(like.dtype, slices.Insert(slices.Clone(like.shape), axis, size), func(at []int) word {
		return parts[at[axis]].at(without(at, axis))
	})
}

func (b batched) arguments() []host {
	all := slices.Clone(b.inputs)
	for i, axis := range b.axes {
		if axis != tenzr.Unmapped {
			all[i] = stack(all[i], len(b.examples), axis, func(example int) host { return b.examples[example][i] })
		}
	}
	return all
}

func (b batched) call(in ...array) array { return b.run(in) }

// checkRules is checkEach for rules that call the same ops on any back end, so Vulkan has its turn only with more effort.
func checkRules(t *testing.T, calls int, property func(*rapid.T, *oa.Engine, operation)) {
	if *effort > 1 {
		checkEach(t, operations, calls, 1, property)
		return
	}
	e := enginetest.Open(t, "cpu")
	setFlag("rapid.checks", strconv.Itoa(calls))
	for _, op := range operations {
		t.Run(op.name, rapid.MakeCheck(func(t *rapid.T) { property(t, e, op) }))
	}
}

func TestVmapMatchesTheOracle(t *testing.T) {
	checkRules(t, 20, func(t *rapid.T, e *oa.Engine, op operation) {
		d := newDrawer(t, op, dtypesOn(e), smooth, tied, special)
		b := d.batch(op, oneOf(d, 3, 2, 1, 3, 0))
		like := b.oracle(b.inputs)
		axis := d.between(0, len(like.shape))
		got, err := d.evaluate(d.place(e, b.arguments()), func(in ...array) []array {
			return []array{tenzr.Vmap(b.call, b.axes, []int{axis})(in...)}
		})
		if err == nil {
			want := stack(like, len(b.examples), axis, func(i int) host { return b.oracle(b.examples[i]) })
			err = differ(got[0], want, b.accuracy.accepts(like.dtype))
		}
		if err != nil {
			t.Fatalf("%v\naxes %v\n%v", err, b.axes, b.trial)
		}
	})
}

func TestVmapOfGradIsEachExamplesGradient(t *testing.T) {
	checkRules(t, 4, func(t *rapid.T, e *oa.Engine, op operation) {
		d := newDrawer(t, op, []oa.DType{oa.F32}, smooth)
		b := d.batch(op, 2)
		gradients := func(in ...array) []array {
			f, args := b.ofFloats(in)
			return tenzr.Grad(func(args ...array) array {
				return plax.ReduceSum(plax.Sin(plax.ConvertElementType(f(args...), oa.F32)), nil, false)
			})(args...)
		}
		got, err := d.evaluate(d.place(e, b.arguments()), tenzr.Vmap(gradients, b.axes, nil))
		for k := 0; k < len(got) && err == nil; k++ {
			err = differ(got[k], stack(b.inputs[b.floatPlaces()[k]], 2, 0, func(i int) host {
				return enginetest.Must(download(gradients(d.place(e, b.examples[i])...)[k]))
			}), func(got, want float64) bool {
				return got == want || max(got-want, want-got) <= 1e-3*(1+max(want, -want))
			})
		}
		if err != nil {
			t.Fatalf("%v\naxes %v\n%v", err, b.axes, b.trial)
		}
	})
}

func TestVmapLaunchesNoKernelForEachExample(t *testing.T) {
	const size = 200
	e := enginetest.Open(t, "cpu")
	for _, op := range operations {
		for seed := range 6 {
			b := rapid.Custom(func(t *rapid.T) batched { return newDrawer(t, op, anyDType, tied).batch(op, 1) }).Example(seed)
			var in []array
			for i, h := range b.arguments() {
				if in = append(in, h.upload(e)); b.axes[i] != tenzr.Unmapped {
					in[i] = plax.BroadcastInDim(in[i], with(h.shape, b.axes[i], size), nil)
				}
			}
			before := e.Stats().Dispatches
			err := tenzr.Vmap(b.call, b.axes, nil)(in...).Err()
			if launched := e.Stats().Dispatches - before; err != nil || launched >= size {
				t.Errorf("%s: %d kernels, %v\naxes %v\n%v", op.name, launched, err, b.axes, b.trial)
			}
		}
	}
}
