package plax_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
)

var (
	python    = flag.String("jax.python", "", "a Python that has JAX; without one the comparison is skipped")
	jaxCalls  = flag.Int("jax.calls", 36, "random calls of each function")
	jaxDevice = flag.String("jax.device", "cpu", "the device that is compared with JAX")
)

// wire is an array as testdata/jax_answers.py reads and writes it.
type wire struct {
	DType string `json:"dtype"`
	Shape []int  `json:"shape"`
	Data  []byte `json:"data"`
}

func (h host) wire() wire { return wire{h.dtype.String(), h.shape, h.bytes()} }

func (w wire) host() host {
	return fromBytes(anyDType[slices.IndexFunc(anyDType, func(d oa.DType) bool { return d.String() == w.DType })], w.Shape, w.Data)
}

type question struct {
	Op        string `json:"op"`
	Attrs     attrs  `json:"attrs"`
	Inputs    []wire `json:"inputs"`
	Cotangent *wire  `json:"cotangent"`
}

type answer struct {
	Refusal    string
	NoGradient string // why JAX cannot differentiate a call that it accepts
	Value      wire
	Gradients  []*wire // for each input; nil where JAX has none
}

func startJAX(t *testing.T) (ask func(question) (answer, error)) {
	process := exec.Command(*python, "testdata/jax_answers.py")
	process.Stderr = os.Stderr
	in, out := enginetest.Must(process.StdinPipe()), enginetest.Must(process.StdoutPipe())
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = in.Close()
		if err := process.Wait(); err != nil {
			t.Error(err)
		}
	})
	questions, answers := json.NewEncoder(in), json.NewDecoder(out)
	return func(q question) (a answer, err error) {
		if err = questions.Encode(q); err == nil {
			err = answers.Decode(&a)
		}
		return a, err
	}
}

// nearJAX is looser than the oracle's tolerance, since JAX has rounding errors of its own.
// Where terms may cancel, the error is judged against the largest element.
func nearJAX(want host, a accuracy) func(got, want float64) bool {
	if a < rounded {
		return a.accepts(want.dtype)
	}
	floor := math.Ldexp(1, formats[want.dtype].least)
	if a == summed {
		floor = 1
		for _, w := range want.data {
			if size := math.Abs(w.float()); size <= math.MaxFloat64 {
				floor = max(floor, size)
			}
		}
	}
	tolerance := 4 * tolerances[want.dtype]
	return func(got, want float64) bool {
		return got == want || !math.IsInf(want, 0) && math.Abs(got-want) <= tolerance*max(math.Abs(want), floor)
	}
}

type tally struct{ values, gradients, refused int }

func (n *tally) compare(t *testing.T, e *oa.Engine, ask func(question) (answer, error), op operation, seed int) {
	var d *drawer
	c := rapid.Custom(func(t *rapid.T) trial {
		d = newDrawer(t, op, dtypesOn(e), smooth, tied, special, wide)
		d.ranks = d.ranks[:5] // the highest rank is left to the tests against plain Go
		return op.draw(d)
	}).Example(seed)
	in := d.place(e, c.inputs)
	got, err := download(c.run(in))
	if err != nil {
		t.Fatalf("%v\n%v", err, c)
	}

	q := question{Op: op.name, Attrs: c.attrs, Inputs: []wire{}}
	for _, input := range c.inputs {
		q.Inputs = append(q.Inputs, input.wire())
	}
	weights := d.arrayOf(got.dtype, smooth, got.shape)
	for i, w := range got.data {
		// Which element of a window with a NaN gets its gradient depends on the order of XLA's comparisons.
		if op.name == "ReduceWindow" && isNaN(got.dtype, w) {
			weights.data[i] = 0
		}
	}
	if isFloat(got.dtype) && isFloat(d.dtype) {
		q.Cotangent = new(weights.wire())
	}
	a, err := ask(q)
	if err != nil {
		t.Fatal(err)
	}
	if a.Refusal != "" {
		n.refused++
		t.Skip("JAX refuses it: ", a.Refusal)
	}
	n.values++
	if err := differ(got, a.Value.host(), nearJAX(a.Value.host(), c.accuracy)); err != nil {
		t.Fatalf("%v\n%v", err, c)
	}
	if a.NoGradient != "" {
		t.Log("JAX has no gradient: ", a.NoGradient)
	}
	if a.Gradients == nil {
		return
	}

	f, args := c.ofFloats(in)
	gradients := tenzr.Grad(func(args ...array) array { return inner(f(args...), weights.upload(e)) })(args...)
	for k, i := range c.floatPlaces() {
		if a.Gradients[i] == nil {
			continue
		}
		n.gradients++
		want := a.Gradients[i].host()
		if got, err = download(gradients[k]); err == nil {
			err = differ(got, want, nearJAX(want, summed))
		}
		if err != nil {
			t.Errorf("gradient of input %d: %v\n%v\nweights %v", i, err, c, weights)
		}
	}
}

// TestAgainstJAX runs under `make compare-jax`.
func TestAgainstJAX(t *testing.T) {
	if *python == "" {
		t.Skip("it needs -jax.python")
	}
	e, ask := enginetest.Open(t, *jaxDevice), startJAX(t)
	var n tally
	for i, op := range operations {
		for call := range *jaxCalls {
			t.Run(op.name+"-"+strconv.Itoa(call), func(t *testing.T) { n.compare(t, e, ask, op, call*len(operations)+i) })
		}
	}
	fmt.Printf("compared %d results and %d gradients; JAX refused %d more calls\n", n.values, n.gradients, n.refused)
	if n.refused > n.values/4 {
		t.Error("JAX refused too many calls for the comparison to mean much")
	}
}
