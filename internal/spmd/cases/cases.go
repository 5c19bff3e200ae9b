// Package cases checks each collective and its gradients against what JAX's shard_map gave, on any kind of mesh.
// `make collective-answers` records the answers again.
package cases

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

//go:embed answers.json
var answers []byte

type fixture struct {
	Version int
	// Each case takes its argument and its weights from the start of these.
	Values, Weights []float32
	Cases           []collectiveCase
}

type collectiveCase struct {
	Mesh            []int
	Op              string
	Shape           []int
	InSpec, OutSpec tenzr.PartitionSpec
	Axes            []string
	Groups          [][]int
	Combiner        plax.Combiner
	Dims            []int

	Value, Gradient, Second, Inside answer
}

type answer struct {
	Shape  []int
	Values []float32
}

// Check runs every case that has that many replicas, which may be 2, 3 or 4, in its compositions with Grad and Jit.
// Several processes make the same calls in the same order, whatever differs from JAX.
func Check(replicas int, newMesh func(shape []int, axisNames []string) (*tenzr.Mesh, error)) error {
	var all fixture
	if err := json.Unmarshal(answers, &all); err != nil {
		return err
	}
	cases := slices.DeleteFunc(all.Cases, func(c collectiveCase) bool { return count(c.Mesh) != replicas })
	if all.Version != 1 || len(cases) == 0 {
		return fmt.Errorf("the answers, of version %d, have no case for %d replicas", all.Version, replicas)
	}
	var failures []error
	for turn, c := range cases {
		mesh, err := newMesh(c.Mesh, []string{"x", "y"}[:len(c.Mesh)])
		if err != nil {
			return err
		}
		failures = append(failures, program{c, mesh, all.Weights}.check(all.Values, turn))
	}
	return errors.Join(failures...)
}

func (p program) check(values []float32, turn int) error {
	e := p.mesh.Engines()[0]
	x := tenzr.FromSlice(e, p.Shape, values[:count(p.Shape)])
	var failures []error
	for _, q := range p.questions() {
		// A software driver is too slow for all, so there the cases take the ways in turn.
		if e.Device().Spec() != "cpu" {
			q.ways = q.ways[turn%len(q.ways):][:1]
		}
		for _, way := range q.ways {
			if _, err := tenzr.Scope(func() ([]*tenzr.Array, error) { return nil, q.want.check(way.f(x)) }); err != nil {
				failures = append(failures, fmt.Errorf("%v, %s: %w", p.collectiveCase, way.name, err))
			}
		}
	}
	return errors.Join(failures...)
}

func (c collectiveCase) String() string {
	return fmt.Sprintf("%s %s %v of %v along %q of mesh %v, groups %v, from %q to %q",
		c.Op, c.Combiner, c.Dims, c.Shape, c.Axes, c.Mesh, c.Groups, c.InSpec, c.OutSpec)
}

func count(shape []int) int {
	product := 1
	for _, extent := range shape {
		product *= extent
	}
	return product
}

// The inputs are small integers, so only a mean of three, or a sum past 2^24, is rounded at all.
const tolerance = 1e-6

func (want answer) check(results []*tenzr.Array, err error) error {
	if err != nil {
		return err
	}
	got, err := tenzr.Read[float32](results[0])
	if err != nil {
		return err
	}
	scale := float64(max(slices.Max(want.Values), -slices.Min(want.Values)))
	near := func(a, b float32) bool { return math.Abs(float64(a-b)) <= tolerance*scale }
	if !slices.Equal(results[0].Shape(), want.Shape) || !slices.EqualFunc(got, want.Values, near) {
		return fmt.Errorf("got %v %v, but JAX has %v %v", results[0].Shape(), got, want.Shape, want.Values)
	}
	return nil
}
