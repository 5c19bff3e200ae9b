//go:build mpi

package main

/*
#cgo amd64 CFLAGS: -isystem /usr/include/x86_64-linux-gnu/mpi
#cgo arm64 CFLAGS: -isystem /usr/include/aarch64-linux-gnu/mpi
#cgo LDFLAGS: -lmpi
#include <mpi.h>
*/
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/mpi"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

const floats = 16 << 20 // on each rank

func statusError(status C.int) error {
	if status != C.MPI_SUCCESS {
		return fmt.Errorf("MPI failed with status %d", status)
	}
	return nil
}

func barrier() error { return statusError(C.MPI_Barrier(C.MPI_COMM_WORLD)) }

// bare adds up the ranks' values, that many at a time, into a buffer that already exists.
func bare(sums, values []float32, piece int) (err error) {
	for start := 0; start < floats && err == nil; start += piece {
		err = statusError(C.MPI_Allreduce(unsafe.Pointer(&values[start]), unsafe.Pointer(&sums[start]), C.int(piece),
			C.MPI_FLOAT, C.MPI_SUM, C.MPI_COMM_WORLD))
	}
	return err
}

func benchAllReduce() error {
	world, err := mpi.Init()
	if err != nil {
		return err
	}
	engine, err := world.NewEngine(oa.WithDevice("cpu"), oa.WithThreads(1))
	if err != nil {
		return err
	}
	mesh, err := world.NewMesh(engine, []int{world.Size()}, []string{"ranks"})
	if err != nil {
		return err
	}
	all, sums := make([]float32, world.Size()*floats), make([]float32, floats)
	for i := range all {
		all[i] = float32(i % 1000)
	}
	mine, whole := all[world.Rank()*floats:][:floats], tenzr.FromSlice(engine, []int{len(all)}, all)
	onMesh := func(f func(part *tenzr.Array) (*tenzr.Array, error)) (*tenzr.Array, error) {
		results, err := tenzr.ShardMap(func(parts ...*tenzr.Array) ([]*tenzr.Array, error) {
			result, err := f(parts[0])
			return []*tenzr.Array{result}, err
		}, mesh, []tenzr.PartitionSpec{{{"ranks"}}}, []tenzr.PartitionSpec{{}})(whole)
		if err != nil {
			return nil, err
		}
		return results[0], nil
	}
	bareMPI := contender{"64 MB by one MPI_Allreduce", func() error { return bare(sums, mine, floats) }}

	var table string
	result, err := onMesh(func(part *tenzr.Array) (_ *tenzr.Array, err error) {
		table, err = race(barrier, bareMPI,
			contender{"MPI_Allreduce in 512 KB pieces", func() error { return bare(sums, mine, 128<<10) }},
			contender{"plax.AllReduce", func() error { return discard(allReduce(part)) }})
		return plax.AllReduce(part, plax.CombineAdd, nil), err
	})
	if err != nil {
		return err
	}
	if got, err := tenzr.Read[float32](result); !slices.Equal(got, sums) {
		return cmp.Or(err, errors.New("the sums differ"))
	}
	more, err := race(barrier, bareMPI, contender{"a whole ShardMap of plax.AllReduce", func() error { return discard(onMesh(allReduce)) }})
	if world.Rank() == 0 {
		fmt.Print(table, more)
	}
	return cmp.Or(err, world.Close())
}

func allReduce(x *tenzr.Array) (*tenzr.Array, error) {
	sum := plax.AllReduce(x, plax.CombineAdd, nil)
	return sum, sum.Err()
}

func discard(x *tenzr.Array, err error) error {
	if err != nil {
		return err
	}
	return x.Close()
}
