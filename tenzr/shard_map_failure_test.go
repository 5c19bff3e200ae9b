package tenzr_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/internal/comm"
	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

var errOwn = errors.New("the replica's own error")

// Each of these is what replica 1 does, while the others return a Psum.
var deviations = map[string]struct {
	f    function
	kind error
	text string
}{
	"shape": {
		unary(func(x array) array { return psum(plax.Reshape(x, []int{1, 2})) }),
		oa.ErrShape, "disagree on the shape: replicas [0 2] have [2]; replica 1 has [1 2]",
	},
	"dtype": {
		unary(func(x array) array { return psum(plax.ConvertElementType(x, oa.I32)) }), oa.ErrDType, "replica 1 has I32",
	},
	"collective": {unary(func(x array) array { return plax.Pmean(x, "x") }), oa.ErrArgument, "replica 1 has plax.Pmean"},
	"early return": {
		unary(func(x array) array { return x }), oa.ErrArgument, "have plax.Psum; replica 1 has the end of the function",
	},
	"one too many": {
		unary(func(x array) array { return psum(psum(x)) }), oa.ErrArgument, "the end of the function; replica 1 has plax.Psum",
	},
	"ignored disagreement": {
		unary(func(x array) array { plax.AllGather(x, 0, nil); return psum(x) }), oa.ErrArgument, "replica 1 has plax.AllGather",
	},
	"result's shape": {
		unary(func(x array) array { return plax.ReduceSum(psum(x), nil, true) }), oa.ErrShape, "result 0: the replicas disagree",
	},
	"number of results": {
		func(x ...array) ([]array, error) { return []array{psum(x[0]), x[0]}, nil }, oa.ErrArgument, "replica 1 has 2 results",
	},
	"collective on a goroutine": {
		unary(func(array) array {
			e, sum := tenzr.ReplicaEngine(), make(chan array)
			go func() { sum <- psum(tenzr.FromSlice(e, []int{2}, []float32{1, 2})) }()
			return <-sum
		}), oa.ErrArgument, "on the goroutine of the ShardMap's function",
	},
	"axis on a goroutine": {
		func(...array) ([]array, error) {
			failure := make(chan error)
			go func() { _, err := tenzr.AxisSize("x"); failure <- err }()
			return nil, <-failure
		}, oa.ErrArgument, "on the goroutine of the ShardMap's function",
	},
	"carried error": {unary(func(x array) array { return plax.Psum(x, "y") }), oa.ErrArgument, `replica 1: plax.Psum: the mesh has`},
	"error":         {func(...array) ([]array, error) { return nil, errOwn }, errOwn, "replica 1: "},
	"late error":    {func(x ...array) ([]array, error) { psum(x[0]); return nil, errOwn }, errOwn, "replica 1: "},
	"panic":         {func(...array) ([]array, error) { panic(errOwn) }, errOwn, "replica 1: panic: "},
	"exit":          {func(...array) ([]array, error) { runtime.Goexit(); return nil, nil }, oa.ErrArgument, "goroutine exited"},
}

func TestOneReplicaThatDeviatesEndsAll(t *testing.T) {
	mesh, e := line(t, "cpu", 3)
	x := vector(e, 1, 2, 3, 4, 5, 6)
	eachForm(t, mesh, func(t *testing.T, mapped func(function, []tenzr.PartitionSpec) function) {
		for name, deviation := range deviations {
			t.Run(name, func(t *testing.T) {
				_, err := mapped(func(x ...array) ([]array, error) {
					if replica() == 1 {
						return deviation.f(x...)
					}
					return unary(psum)(x...)
				}, alongX)(x)
				wantError(t, err, deviation.kind, deviation.text)
			})
		}
		wantValues[float32](t, first(mapped(unary(psum), whole)(x)), 9, 12)
	})
}

func TestReplicasMustAgreeOnGroupsAndOnGradients(t *testing.T) {
	mesh, e := line(t, "cpu", 3)
	run := func(f func(array) array) error {
		_, err := tenzr.ShardMap(unary(f), mesh, alongX, alongX)(vector(e, 1, 2, 3))
		return err
	}
	wantError(t, run(func(x array) array { // each waits for the next
		r := replica()
		return plax.AllReduce(x, plax.CombineAdd, [][]int{{r, (r + 1) % 3}, {(r + 2) % 3}})
	}), oa.ErrArgument, "replica 2 has combiner add, groups [[2 0] [1]]")
	wantError(t, run(func(x array) array {
		return derivative(func(x ...array) array { return []array{psum(x[0]), x[0], x[0]}[replica()] })(x)
	}), oa.ErrArgument, "replica 0 has the gradient of plax.Psum")
}

func TestBadCollectivesAndSpecsAreRefused(t *testing.T) {
	mesh, e := line(t, "cpu", 3)
	x := tenzr.Zeros(e, oa.F32, []int{6})
	refusal := func(_ []array, err error) error { return err }
	inside := func(f func(array) array) error { return refusal(tenzr.ShardMap(unary(f), mesh, alongX, alongX)(x)) }
	gather := func(groups ...[]int) error {
		return inside(func(x array) array { return plax.AllGather(x, 0, groups) })
	}
	wantError(t, gather([]int{0, 1}), oa.ErrArgument, "each of the replicas [0 1 2] once")
	wantError(t, gather([]int{0, 1, 1}), oa.ErrArgument, "once")
	wantError(t, gather([]int{0, 1, 2}, nil), oa.ErrArgument, "empty")
	wantError(t, gather([]int{0, 1}, []int{2}), oa.ErrArgument, "the same size")
	wantError(t, inside(func(x array) array { return plax.AllToAll(x, 0, 0, 2, nil) }), oa.ErrArgument, "size is 3")
	wantError(t, inside(func(x array) array { return plax.ReduceScatter(x, "sum", 0, nil) }), oa.ErrShape, "among 3 replicas")
	wantError(t, inside(func(x array) array { return plax.Pmean(plax.Argsort(x, 0, false), "") }), oa.ErrDType, "float")
	wantError(t, inside(func(array) array { return psum(x) }), oa.ErrEngineMismatch, "plax.Psum")
	wantError(t, inside(func(array) array { return x }), oa.ErrEngineMismatch, "replica 0")
	wantError(t, inside(func(array) array { return nil }), oa.ErrArgument, "nil")
	wantError(t, inside(func(x array) array {
		sum := make(chan array)
		go func() { sum <- psum(x) }()
		return <-sum
	}), oa.ErrArgument, "on the goroutine")

	same := unary(plax.Neg)
	mapped := tenzr.ShardMap(same, mesh, alongX, alongX)
	wantError(t, refusal(mapped(vector(e, 1, 2))), oa.ErrShape, "argument 0: axis 0 of [2] does not divide")
	wantError(t, refusal(mapped(nil)), oa.ErrArgument, "nil")
	wantError(t, refusal(tenzr.ShardMap(mapped, mesh, alongX, alongX)(x)), oa.ErrUnsupported, "inside another")
	wantError(t, refusal(tenzr.ShardMap(nil, mesh, alongX, alongX)(x)), oa.ErrArgument, "function is nil")
	wantError(t, refusal(tenzr.ShardMap(same, nil, alongX, alongX)(x)), oa.ErrArgument, "mesh is nil")
	wantError(t, refusal(tenzr.ShardMap(same, new(tenzr.Mesh), alongX, alongX)(x)), oa.ErrArgument, "NewMesh")
	wantError(t, refusal(tenzr.ShardMap(same, mesh, append(alongX, nil), alongX)(x)), oa.ErrArgument, "1 arguments")
	wantError(t, refusal(tenzr.ShardMap(same, mesh, alongX, nil)(x)), oa.ErrArgument, "1 results")
	wantError(t, refusal(tenzr.ShardMap(same, mesh, alongX, []tenzr.PartitionSpec{{nil, nil}})(x)), oa.ErrShape, "result 0")
	wantError(t, refusal(jitted(func(x ...array) ([]array, error) {
		return []array{first(mapped(x...)).Keep()}, nil
	})(x)), oa.ErrArgument, "kept during a trace")

	check(t, mesh.Engines()[2].Close())
	wantError(t, refusal(mapped(x)), oa.ErrClosed, "replica 2")
}

func TestAGradientIsNeverLostThroughAClosure(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	mesh := enginetest.Must(tenzr.NewMesh([]*oa.Engine{e}, []int{1}, []string{"x"}))
	x := vector(e, 1)
	for tracked := range 2 {
		gradient := derivative(func(w ...array) array {
			scale := tenzr.ShardMap(unary(func(x array) array { return plax.Mul(x, w[0]) }), mesh, alongX, alongX)
			results, err := scale([]array{x, w[0]}[tracked])
			if err != nil {
				return tenzr.FromError(err)
			}
			return results[0]
		})(x)
		wantError(t, gradient.Err(), oa.ErrArgument, "closes over")
	}
}

func TestAReplicaThatIsStuckTimesTheOthersOut(t *testing.T) {
	mesh, e := line(t, "cpu", 2)
	gaveUp := make(chan struct{})
	_, err := tenzr.ShardMap(unary(func(x array) array {
		if replica() == 0 {
			defer close(gaveUp)
		} else {
			<-gaveUp
		}
		return psum(x)
	}), mesh.WithTimeout(200*time.Millisecond), alongX, alongX)(vector(e, 1, 2))
	wantError(t, err, comm.ErrTimeout, "200ms")
}

func TestCancellingEndsEveryReplica(t *testing.T) {
	mesh, e := line(t, "cpu", 2)
	plan := tenzr.Jit(tenzr.ShardMap(unary(func(x array) array {
		for range 200 {
			x = plax.Pmean(x, "x")
		}
		return x
	}), mesh, alongX, whole))
	x := vector(e, 1, 3)
	enginetest.Must(plan.Run(t.Context(), x))
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
	defer cancel()
	var err error
	for err == nil {
		_, err = plan.Run(ctx, x)
	}
	if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "tenzr.Plan.Run") {
		t.Errorf("got %v", err)
	}
	wantValues[float32](t, first(plan.Run(t.Context(), x)), 2)
}
