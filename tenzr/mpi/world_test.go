//go:build mpi

package mpi_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/mpitest"
	"github.com/scoria-ml/scoria/internal/spmd/cases"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/mpi"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

func inWorld(t *testing.T, ranks int, device string, body func(*mpi.World, *oa.Engine)) {
	t.Helper()
	enginetest.Open(t, device) // skips the test where there is no such device
	mpitest.OnRanks(t, ranks, func() {
		world := enginetest.Must(mpi.Init())
		e := enginetest.Must(world.NewEngine(oa.WithDevice(device)))
		body(world, e)
		if err := errors.Join(e.Close(), world.Close(), world.Close()); err != nil {
			t.Error(err)
		}
	})
}

func TestCollectivesMatchJAX(t *testing.T) {
	for device, sizes := range map[string][]int{"cpu": {2, 3, 4}, "vulkan": {2}} {
		for _, ranks := range sizes {
			t.Run(fmt.Sprint(device, "_", ranks), func(t *testing.T) {
				inWorld(t, ranks, device, func(world *mpi.World, e *oa.Engine) {
					err := cases.Check(ranks, func(shape []int, names []string) (*tenzr.Mesh, error) { return world.NewMesh(e, shape, names) })
					if err != nil {
						t.Error(err)
					}
				})
			})
		}
	}
}

func TestRanksGoOnAfterAnError(t *testing.T) {
	inWorld(t, 2, "cpu", func(world *mpi.World, e *oa.Engine) {
		if _, err := world.NewMesh(e, []int{3}, []string{"x"}); !errors.Is(err, oa.ErrShape) {
			t.Errorf("a mesh of three on two ranks gives %v", err)
		}
		mesh := enginetest.Must(world.NewMesh(e, []int{2}, []string{"x"}))
		sum := func(x *tenzr.Array) *tenzr.Array { return plax.Psum(x, "x") }
		// The first rank always calls sum.
		run := func(second func(*tenzr.Array) *tenzr.Array) ([]*tenzr.Array, error) {
			return tenzr.ShardMap(func(args ...*tenzr.Array) ([]*tenzr.Array, error) {
				if world.Rank() == 1 {
					return []*tenzr.Array{second(args[0])}, nil
				}
				return []*tenzr.Array{sum(args[0])}, nil
			}, mesh, []tenzr.PartitionSpec{{{"x"}}}, []tenzr.PartitionSpec{{}})(tenzr.FromSlice(e, []int{4}, []float32{1, 2, 3, 4}))
		}
		for _, c := range []struct {
			says   string
			second func(*tenzr.Array) *tenzr.Array
		}{
			{"replica 0 has [2]; replica 1 has [1 2]", func(x *tenzr.Array) *tenzr.Array { return sum(plax.Reshape(x, []int{1, 2})) }},
			{"replica 1 has I32", func(x *tenzr.Array) *tenzr.Array { return sum(plax.ConvertElementType(x, oa.I32)) }},
			{"replica 1 has plax.AllGather", func(x *tenzr.Array) *tenzr.Array { return plax.AllGather(x, 0, nil) }},
			{"replica 0 has plax.Psum", func(x *tenzr.Array) *tenzr.Array { return x }},
			{"plax.Reshape", func(x *tenzr.Array) *tenzr.Array { return sum(plax.Reshape(x, []int{5})) }},
			{"panic: out of luck", func(*tenzr.Array) *tenzr.Array { panic("out of luck") }},
		} {
			if _, err := run(c.second); err == nil || !strings.Contains(err.Error(), c.says) {
				t.Errorf("got %v, want an error with %q", err, c.says)
			}
		}
		if got, err := tenzr.Read[float32](enginetest.Must(run(sum))[0]); !slices.Equal(got, []float32{4, 6}) {
			t.Errorf("got %v (%v)", got, err)
		}
	})
}
