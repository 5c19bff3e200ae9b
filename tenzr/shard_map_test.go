package tenzr_test

import (
	"context"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

type function = func(...array) ([]array, error)

var (
	alongX = []tenzr.PartitionSpec{{{"x"}}}
	whole  = []tenzr.PartitionSpec{nil}
)

func openEngines(t *testing.T, device string, count int) []*oa.Engine {
	t.Helper()
	engines := make([]*oa.Engine, count)
	for i := range engines {
		engines[i] = enginetest.Open(t, device)
	}
	return engines
}

// line returns a mesh whose one axis is "x", and an engine outside it.
func line(t *testing.T, device string, replicas int) (*tenzr.Mesh, *oa.Engine) {
	t.Helper()
	engines := openEngines(t, device, replicas+1)
	return enginetest.Must(tenzr.NewMesh(engines[1:], []int{replicas}, []string{"x"})), engines[0]
}

func unary(f func(array) array) function {
	return func(x ...array) ([]array, error) { return []array{f(x[0])}, nil }
}

func psum(x array) array { return plax.Psum(x, "x") }

func replica() int { return enginetest.Must(tenzr.AxisIndex("x")) }

func jitted(f function) function {
	plan := tenzr.Jit(f)
	return func(x ...array) ([]array, error) { return plan.Run(context.Background(), x...) }
}

func first(results []array, err error) array { return enginetest.Must(results, err)[0] }

// eachForm calls the test with each way to combine ShardMap and Jit.
func eachForm(t *testing.T, mesh *tenzr.Mesh, test func(t *testing.T, mapped func(function, []tenzr.PartitionSpec) function)) {
	t.Helper()
	same := func(f function) function { return f }
	for name, around := range map[string][2]func(function) function{
		"eager": {same, same}, "JitOutside": {jitted, same}, "JitInside": {same, jitted},
	} {
		t.Run(name, func(t *testing.T) {
			test(t, func(f function, out []tenzr.PartitionSpec) function {
				return around[0](tenzr.ShardMap(around[1](f), mesh, alongX, out))
			})
		})
	}
}

func TestCollectivesTakeEveryDTypeViewsAndEmptyArrays(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		mesh := enginetest.Must(tenzr.NewMesh([]*oa.Engine{e, enginetest.Open(t, "cpu")}, []int{2}, []string{"x"}))
		run := func(f func(array) array, x array) array {
			return first(tenzr.ShardMap(unary(f), mesh, alongX, whole)(x))
		}
		largest := func(x array) array { return plax.AllReduce(x, plax.CombineMax, nil) }
		mean := func(x array) array { return plax.ConvertElementType(plax.Pmean(x, "x"), oa.F32) }

		wantValues[int8](t, run(psum, tenzr.FromSlice(e, []int{4}, []int8{100, 1, 100, 2})), -56, 3)
		wantValues[uint64](t, run(psum, tenzr.FromSlice(e, []int{2}, []uint64{1 << 60, 1})), 1<<60+1)
		wantValues(t, run(largest, tenzr.FromSlice(e, []int{4}, []bool{false, false, true, false})), true, false)
		wantValues[float32](t, run(mean, tenzr.Full(e, oa.F16, []int{2}, 60000)), 60000)
		if got := enginetest.Must(run(largest, vector(e, 1, float32(math.NaN()))).Item()); !math.IsNaN(got) {
			t.Errorf("the maximum is %v, want NaN", got)
		}

		columns := plax.Transpose(tenzr.FromSlice(e, []int{2, 4}, []float32{0, 1, 2, 3, 4, 5, 6, 7}), []int{1, 0})
		gather := func(x array) array { return plax.AllGather(plax.Transpose(x, []int{1, 0}), -1, nil) }
		wantValues[float32](t, run(gather, columns), 0, 1, 2, 3, 4, 5, 6, 7)
		if got := run(gather, tenzr.Zeros(e, oa.F32, []int{4, 0})).Shape(); !slices.Equal(got, []int{0, 4}) {
			t.Errorf("got shape %v, want [0 4]", got)
		}
		highest := run(func(x array) array { return plax.AllToAll(x, 7, 0, 2, nil) }, tenzr.Iota(e, oa.F32, []int{2, 1, 1, 1, 1, 1, 1, 2}, 0))
		wantValues[float32](t, highest, 0, 1)
	})
}

func TestReplicasKnowTheirPlaces(t *testing.T) {
	engines := openEngines(t, "cpu", 6)
	mesh := enginetest.Must(tenzr.NewMesh(engines, []int{2, 3}, []string{"x", "y"}))
	place := func(...array) ([]array, error) {
		must := enginetest.Must[int]
		facts := []int32{int32(replica()), int32(must(tenzr.AxisIndex("y"))), int32(must(tenzr.AxisSize("y")))}
		if tenzr.ReplicaEngine() != engines[must(tenzr.AxisIndex(""))] {
			t.Errorf("replica %v has another's engine", facts)
		}
		return []array{tenzr.FromSlice(tenzr.ReplicaEngine(), []int{3}, facts)}, nil
	}
	mapped := tenzr.ShardMap(place, mesh, nil, []tenzr.PartitionSpec{{{"x", "y"}}})
	for _, f := range []function{mapped, jitted(mapped)} {
		wantValues[int32](t, first(f()), 0, 0, 3, 0, 1, 3, 0, 2, 3, 1, 0, 3, 1, 1, 3, 1, 2, 3)
	}
	if groups := enginetest.Must(mesh.Groups("x")); !slices.EqualFunc(groups, [][]int{{0, 3}, {1, 4}, {2, 5}}, slices.Equal) {
		t.Errorf("the groups along x are %v", groups)
	}
	if replica() != 0 || enginetest.Must(tenzr.AxisSize("x")) != 1 || tenzr.ReplicaEngine() != nil {
		t.Error("the caller is not a lone replica")
	}
}

func TestShardMapHonoursConstraints(t *testing.T) {
	mesh, e := line(t, "cpu", 2)
	x := tenzr.FromSlice(e, []int{2, 2}, []float32{1, 2, 10, 20})
	constrain := func(x array, spec ...[]string) array {
		return plax.WithShardingConstraint(x, tenzr.NamedSharding{Mesh: mesh, Spec: spec})
	}
	sum := tenzr.ShardMap(unary(psum), mesh, nil, alongX)
	wantValues[float32](t, first(sum(constrain(x, []string{"x"}))), 11, 22, 11, 22)
	wantValues[float32](t, first(sum(constrain(x, nil, []string{"x"}))), 3, 30, 3, 30)
	wantValues[float32](t, first(sum(first(sum(constrain(x, []string{"x"}))))), 22, 44, 22, 44)
	loss := func(x ...array) array { return plax.ReduceSum(first(sum(constrain(x[0], []string{"x"}))), nil, false) }
	wantValues[float32](t, first(jitted(unary(func(x array) array { return derivative(loss)(x) }))(x)), 2, 2, 2, 2)

	_, err := sum(x)
	wantError(t, err, oa.ErrArgument, "argument 0 does not come from WithShardingConstraint")
	_, err = tenzr.ShardMap(unary(func(x array) array { return constrain(x, nil, []string{"x"}) }), mesh, alongX, alongX)(x)
	wantError(t, err, oa.ErrArgument, "cannot divide again")
}

func TestOnePlanServesEveryReplicaAndIsTracedOnce(t *testing.T) {
	mesh, e := line(t, "cpu", 34) // more than the shapes that a plan caches
	eachForm(t, mesh, func(t *testing.T, mapped func(function, []tenzr.PartitionSpec) function) {
		var calls atomic.Int32
		f := mapped(unary(func(x array) array {
			calls.Add(1)
			return psum(plax.Mul(x, tenzr.FullLike(x, float64(replica()))))
		}), whole)
		for _, value := range []float64{1, 2} {
			wantValues(t, first(f(tenzr.Full(e, oa.F32, []int{34}, value))), float32(value*33*34/2))
		}
		if strings.Contains(t.Name(), "Jit") && calls.Load() != 34 {
			t.Errorf("the function was traced %d times", calls.Load())
		}
	})
}

func TestConcurrentCallsGiveTheSameBits(t *testing.T) {
	mesh, e := line(t, "cpu", 3)
	x := tenzr.RandomNormal(e, oa.F32, []int{3, 5000}, 0, 1, 1)
	parts, want := enginetest.Must(tenzr.Read[float32](x)), make([]float32, 5000)
	for i := range want {
		want[i] = parts[i] + parts[5000+i] + parts[10000+i]
	}
	eachForm(t, mesh, func(t *testing.T, mapped func(function, []tenzr.PartitionSpec) function) {
		f := mapped(unary(psum), whole)
		var group sync.WaitGroup
		for range 40 {
			group.Go(func() { wantValues(t, first(f(x)), want...) })
		}
		group.Wait()
	})
}

func TestEachReplicaCountsItsOwnRunsForRandomNumbers(t *testing.T) {
	mesh, e := line(t, "cpu", 3)
	draw := unary(func(x array) array { return tenzr.RandomUniform(x.Engine(), oa.F32, []int{1}, 0, 1, 7) })
	alone, x := jitted(draw), vector(e, 0, 0, 0)
	inside, outside := tenzr.ShardMap(jitted(draw), mesh, alongX, alongX), jitted(tenzr.ShardMap(draw, mesh, alongX, alongX))
	for range 3 {
		want := float32(enginetest.Must(first(alone(x)).Item()))
		wantValues(t, first(inside(x)), want, want, want)
		wantValues(t, first(outside(x)), want, want, want)
	}
}

func TestGradientOfShardMapSeesTheSameRandomNumbersAndFreesAll(t *testing.T) {
	mesh, e := line(t, "cpu", 2)
	noisy := tenzr.ShardMap(func(x ...array) ([]array, error) {
		noise := tenzr.RandomUniform(x[0].Engine(), oa.F32, x[0].Shape(), 1, 2, 0)
		return []array{plax.Argmax(x[0], 1), plax.Mul(x[0], noise), x[0], x[1]}, nil
	}, mesh, alongX, alongX)
	step := func(x ...array) ([]array, error) {
		var y array
		gradients := tenzr.Grad(func(w ...array) array {
			y = enginetest.Must(noisy(w[0], x[1]))[1]
			total := plax.ReduceSum(y, nil, false)
			y = tenzr.StopGradient(y)
			return plax.Add(total, plax.ReduceSum(plax.Mul(w[1], y), nil, false))
		})(x[0], x[0])
		return gradients, nil
	}
	ones, labels := tenzr.Full(e, oa.F32, []int{2, 3}, 1), tenzr.Iota(e, oa.I32, []int{2}, 0)
	plan := tenzr.Jit(step)
	for _, gradients := range [][]array{
		enginetest.Must(step(ones, labels)),
		enginetest.Must(plan.Run(t.Context(), ones, labels)), enginetest.Must(plan.Run(t.Context(), ones, labels)),
	} {
		// Both are the noise: one through the replicas' gradient, and one from their result.
		wantValues(t, gradients[0], enginetest.Must(tenzr.Read[float32](gradients[1]))...)
	}
	check(t, plan.Close())
	for i, replica := range mesh.Engines() {
		if live := replica.Stats().LiveBytes; live != 0 {
			t.Errorf("replica %d still holds %d bytes", i, live)
		}
	}
}

func TestBackwardPassesThroughShardMap(t *testing.T) {
	mesh, e := line(t, "cpu", 2)
	w := enginetest.Must(oa.FromF32On(e, []int{2}, []float32{1, 2}))
	check(t, w.SetRequiresGrad(true))
	step := func(...*oa.Matrix) ([]*oa.Matrix, error) {
		sum := first(tenzr.ShardMap(unary(psum), mesh, alongX, whole)(tenzr.FromMatrix(w)))
		return nil, sumOfSquares(sum).Matrix().Backward()
	}
	enginetest.Must(step())
	plan := oa.Capture(step)
	enginetest.Must(plan.Run(t.Context()))
	enginetest.Must(plan.Run(t.Context()))
	wantValues[float32](t, tenzr.FromMatrix(w.GradMatrix()), 18, 18)
}

func TestGradNestsInsideAndAcrossShardMap(t *testing.T) {
	mesh, e := line(t, "cpu", 2)
	// Each replica's value is s^3, for s = x0 + x1. So each derivative doubles: 6s^2, 24s, 48.
	cube := func(x ...array) array {
		s := psum(x[0])
		return plax.Mul(s, plax.Mul(s, s))
	}
	mapped := func(f func(...array) array) func(...array) array {
		return func(x ...array) array {
			return plax.ReduceSum(first(tenzr.ShardMap(unary(func(x array) array { return f(x) }), mesh, alongX, alongX)(x...)), nil, false)
		}
	}
	total := func(f func(...array) array) func(...array) array {
		return func(x ...array) array { return plax.ReduceSum(f(x...), nil, false) }
	}
	x := vector(e, 1, 2)
	wantValues[float32](t, mapped(derivative(derivative(cube)))(x), 2*24*3)
	wantValues[float32](t, derivative(mapped(derivative(cube)))(x), 24*3, 24*3)
	wantValues[float32](t, derivative(total(derivative(total(derivative(mapped(cube))))))(x), 48, 48)
}
