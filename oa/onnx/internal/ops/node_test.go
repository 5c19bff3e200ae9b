package ops_test

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	_ "github.com/scoria-ml/scoria/oa/onnx/internal/ops"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

// array is a tensor on the host. The zero value is an input that is left out.
type array struct {
	dtype   oa.DType
	shape   []int
	values  []float64
	strings []string
}

func of(dtype oa.DType, values ...float64) array {
	return array{dtype: dtype, shape: []int{len(values)}, values: append([]float64{}, values...)}
}

func f32(values ...float64) array   { return of(oa.F32, values...) }
func i64(values ...float64) array   { return of(oa.I64, values...) }
func bools(values ...float64) array { return of(oa.Bool, values...) }
func words(values ...string) array  { return array{shape: []int{len(values)}, strings: values} }

func (a array) as(shape ...int) array {
	a.shape = shape
	return a
}

func tabulate(n int, f func(i int) float64) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = f(i)
	}
	return values
}

func count(shape []int) int {
	n := 1
	for _, extent := range shape {
		n *= extent
	}
	return n
}

// counting returns 0, 1, 2... in F32.
func counting(shape ...int) array {
	return f32(tabulate(count(shape), func(i int) float64 { return float64(i) })...).as(shape...)
}

type (
	arrays     = []array
	attributes = map[string]any
)

// node is a graph of one node. An opset of 0 stands for the newest.
type node struct {
	op         string
	opset      int
	attributes attributes
	in         arrays
}

// upload converts on a CPU engine, since Vulkan has no F64.
func (a array) upload(e, host *oa.Engine) (*run.Value, error) {
	if a.strings != nil {
		return run.StringsOf(a.shape, a.strings), nil
	}
	m := oa.Chain(oa.FromSlice(host, a.shape, a.values)).Cast(a.dtype).To(e)
	return run.FromMatrix(m), m.Err()
}

func (n node) run(e *oa.Engine, outputs int) (arrays, error) {
	host, err := oa.NewEngine(oa.WithDevice("cpu"), oa.WithThreads(1))
	if err != nil {
		return nil, err
	}
	defer host.Close()
	only := &graph.Node{Type: n.op}
	g := &graph.Graph{Nodes: []*graph.Node{only}}
	for _, name := range slices.Sorted(maps.Keys(n.attributes)) {
		only.Attributes = append(only.Attributes, graph.Attr(name, n.attributes[name]))
	}
	var inputs []*run.Value
	for i, a := range n.in {
		if a.values == nil && a.strings == nil {
			only.Inputs = append(only.Inputs, "")
			continue
		}
		v, err := a.upload(e, host)
		if err != nil {
			return nil, err
		}
		name := "x" + strconv.Itoa(i)
		inputs, only.Inputs, g.Inputs = append(inputs, v), append(only.Inputs, name), append(g.Inputs, graph.Info{Name: name})
	}
	for i := range outputs {
		name := "y" + strconv.Itoa(i)
		only.Outputs, g.Outputs = append(only.Outputs, name), append(g.Outputs, graph.Info{Name: name})
	}
	if n.opset == 0 {
		n.opset = graph.Newest[""]
	}
	p, err := run.Compile(e, &graph.Model{Opsets: map[string]int{"": n.opset}, Graph: g})
	if err != nil {
		return nil, err
	}
	defer p.Close()
	values, err := p.Run(context.Background(), inputs)
	results := make(arrays, len(values))
	for i, v := range values {
		if results[i] = (array{shape: v.Shape(), strings: v.Strings}); v.Elem == graph.String {
			continue
		}
		m, err := v.Matrix(e)
		if err != nil {
			return nil, err
		}
		results[i].dtype = m.DType()
		if results[i].values, err = oa.Read[float64](m.To(host).Cast(oa.F64)); err != nil {
			return nil, err
		}
	}
	return results, err
}

// tolerance is relative, and absolute.
type tolerance [2]float64

func (t tolerance) compare(got, want array) error {
	if got.dtype != want.dtype || !slices.Equal(got.shape, want.shape) || !slices.Equal(got.strings, want.strings) {
		return fmt.Errorf("got %v %v %q, want %v %v %q", got.dtype, got.shape, got.strings, want.dtype, want.shape, want.strings)
	}
	for i, w := range want.values {
		g := got.values[i]
		near := want.dtype >= oa.F16 && !math.IsInf(w, 0) && math.Abs(g-w) <= t[0]*math.Abs(w)+t[1]
		if g != w && !near && (!math.IsNaN(g) || !math.IsNaN(w)) {
			return fmt.Errorf("element %d is %v, want %v", i, g, w)
		}
	}
	return nil
}

func (n node) check(t *testing.T, e *oa.Engine, within tolerance, want ...array) {
	t.Helper()
	got, err := n.run(e, len(want))
	for i := 0; err == nil && i < len(want); i++ {
		err = within.compare(got[i], want[i])
	}
	if err != nil {
		t.Errorf("%s %v: %v", n.op, n.attributes, err)
	}
}

// tries reports whether to run an operator. Each shader takes long to compile, so Vulkan gets only those that are
// named; `make check-onnx-tensors` gives it all.
func tries(e *oa.Engine, op string, onVulkan ...string) bool {
	return e.Device().Spec() == "cpu" || slices.Contains(onVulkan, op)
}
