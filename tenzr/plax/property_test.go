package plax_test

import (
	"context"
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

var effort = flag.Int("effort", 1, "multiplies the number of random calls")

func setFlag(name, value string) {
	if err := flag.Set(name, value); err != nil {
		panic(err)
	}
}

func TestMain(m *testing.M) {
	// Defaults, which the command line overrides.
	setFlag("rapid.seed", "1")
	setFlag("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

func onCPU(e *oa.Engine) bool { return e.Device().Spec() == "cpu" }

func dtypesOn(e *oa.Engine) []oa.DType {
	return slices.DeleteFunc(slices.Clone(anyDType), func(d oa.DType) bool { return d == oa.F64 && !onCPU(e) })
}

// checkEach checks a property of every operation on both back ends. Vulkan gets fewer calls, since a software driver
// compiles a shader for nearly each.
func checkEach(t *testing.T, ops []operation, cpuCalls, vulkanCalls int, property func(*rapid.T, *oa.Engine, operation)) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		calls := vulkanCalls
		if onCPU(e) {
			calls = cpuCalls
		}
		setFlag("rapid.checks", strconv.Itoa(calls**effort))
		for _, op := range ops {
			t.Run(op.name, rapid.MakeCheck(func(t *rapid.T) { property(t, e, op) }))
		}
	})
}

// place uploads arrays, some as views with permuted axes and an offset.
func (d *drawer) place(e *oa.Engine, hosts []host) (arrays []array) {
	for _, h := range hosts {
		rank := len(h.shape)
		if d.random.IntN(2) == 0 {
			arrays = append(arrays, h.upload(e))
			continue
		}
		perm, margin := d.random.Perm(rank), each(rank, func(i int) int { return d.random.IntN(2) * int(fromBool(i < 3)) })
		stored := padding{margin, margin, make([]int, rank)}.apply(h, narrow(h.dtype, convert(oa.U8, h.dtype, 99)))
		limit := each(rank, func(i int) int { return margin[i] + h.shape[i] })
		arrays = append(arrays, plax.Slice(plax.Transpose(stored.permuted(perm).upload(e), inverse(perm)), margin, limit, nil))
	}
	return arrays
}

// evaluate calls f directly or through Jit, and reads its results.
func (d *drawer) evaluate(inputs []array, f func(in ...array) []array) (results []host, err error) {
	var arrays []array
	if d.random.IntN(2) == 0 {
		arrays = f(inputs...)
	} else {
		plan := tenzr.Jit(func(in ...array) ([]array, error) { return f(in...), nil })
		defer plan.Close()
		if arrays, err = plan.Run(context.Background(), inputs...); err != nil {
			return nil, fmt.Errorf("under Jit: %w", err)
		}
	}
	for _, a := range arrays {
		h, err := download(a)
		if err != nil {
			return nil, err
		}
		results = append(results, h)
	}
	return results, nil
}

func (c trial) String() string { return fmt.Sprintf("attributes %v\ninputs %v", c.attrs, c.inputs) }

func TestValuesMatchTheOracle(t *testing.T) {
	checkEach(t, operations, 100, 4, func(t *rapid.T, e *oa.Engine, op operation) {
		d := newDrawer(t, op, dtypesOn(e), smooth, wide, tied, special)
		c := op.draw(d)
		got, err := d.evaluate(d.place(e, c.inputs), func(in ...array) []array { return []array{c.run(in)} })
		if err == nil {
			err = differ(got[0], c.oracle(c.inputs), c.accuracy.accepts(got[0].dtype))
		}
		if err != nil {
			t.Fatalf("%v\n%v", err, c)
		}
	})
}

func inner(a, b array) array { return plax.ReduceSum(plax.Mul(a, b), nil, false) }

// floatPlaces lists the inputs that can have a gradient.
func (c trial) floatPlaces() []int {
	return slices.DeleteFunc(upTo(len(c.inputs)), func(i int) bool { return !isFloat(c.inputs[i].dtype) })
}

// ofFloats returns the call as a function of its float inputs, and their values.
func (c trial) ofFloats(in []array) (f func(args ...array) array, args []array) {
	for _, i := range c.floatPlaces() {
		args = append(args, in[i])
	}
	return func(args ...array) array {
		all := slices.Clone(in[:len(c.inputs)])
		for k, i := range c.floatPlaces() {
			all[i] = args[k]
		}
		return c.run(all)
	}, args
}

// probe is a scalar function of a call's result, sum(weights * (y+1)^2), on a line through the call's float inputs.
// The square gives a linear op a second derivative.
type probe struct {
	trial
	weights    host
	directions []host
}

func (p probe) at(distance float64) (total float64) {
	moved := slices.Clone(p.inputs)
	for k, i := range p.floatPlaces() {
		moved[i] = moved[i].clone()
		for j, step := range p.directions[k].data {
			moved[i].data[j] = fromFloat(moved[i].data[j].float() + distance*step.float())
		}
	}
	for j, y := range p.oracle(moved).data {
		total += p.weights.data[j].float() * (y.float() + 1) * (y.float() + 1)
	}
	return total
}

// differences estimates the first and second derivatives along the line.
func (p probe) differences(step float64) [2]float64 {
	before, here, after := p.at(-step), p.at(0), p.at(step)
	return [2]float64{(after - before) / (2 * step), (after - 2*here + before) / (step * step)}
}

// derivatives takes the inputs, the weights and the directions. It returns the gradients, then those of their inner
// product with the directions.
func (p probe) derivatives(in ...array) []array {
	f, args := p.ofFloats(in)
	weights, directions := in[len(p.inputs)], in[len(p.inputs)+1:]
	gradients := tenzr.Grad(func(args ...array) array {
		y := f(args...)
		y = plax.Add(y, tenzr.FullLike(y, 1))
		return inner(plax.Mul(y, y), weights)
	})
	slope := func(args ...array) array {
		var terms []array
		for k, gradient := range gradients(args...) {
			terms = append(terms, inner(gradient, directions[k]))
		}
		return plax.ReduceSum(plax.Stack(terms, 0), nil, false)
	}
	return append(gradients(args...), tenzr.Grad(slope)(args...)...)
}

func TestFirstAndSecondDerivativesMatchFiniteDifferences(t *testing.T) {
	draw := func(t *rapid.T, op operation) (*drawer, trial) {
		d := newDrawer(t, op, []oa.DType{oa.F32}, smooth)
		return d, op.draw(d)
	}
	differentiable := slices.DeleteFunc(slices.Clone(operations), func(op operation) bool {
		c := rapid.Custom(func(t *rapid.T) trial { _, c := draw(t, op); return c }).Example(0)
		return !isFloat(c.oracle(c.inputs).dtype)
	})
	checkEach(t, differentiable, 25, 1, func(t *rapid.T, e *oa.Engine, op operation) {
		d, c := draw(t, op)
		p := probe{trial: c, weights: d.array(c.oracle(c.inputs).shape)}
		for _, i := range c.floatPlaces() {
			p.directions = append(p.directions, d.array(c.inputs[i].shape))
		}
		got, err := d.evaluate(d.place(e, slices.Concat(c.inputs, []host{p.weights}, p.directions)), p.derivatives)
		if err != nil {
			t.Fatalf("%v\n%v", err, c)
		}
		want, coarser := p.differences(1e-4), p.differences(2e-4)
		for order := range want {
			if !(math.Abs(want[order]-coarser[order]) <= 1e-4*(1+math.Abs(want[order]))) {
				t.Skip("the line meets a kink, a pole or an infinity")
			}
		}
		for order, gradients := range slices.Collect(slices.Chunk(got, len(p.directions))) {
			derivative, scale := 0.0, 1.0
			for k, gradient := range gradients {
				for j, g := range gradient.data {
					term := g.float() * p.directions[k].data[j].float()
					derivative, scale = derivative+term, scale+math.Abs(term)
				}
			}
			if !(math.Abs(derivative-want[order]) <= 1e-4*scale) {
				t.Fatalf("derivative %d is %v, want %v\n%v", order+1, derivative, want[order], c)
			}
		}
	})
}
