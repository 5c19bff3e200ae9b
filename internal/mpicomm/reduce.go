//go:build mpi

package mpicomm

/*
#include <mpi.h>

// MPI_IN_PLACE is a small integer cast to a pointer, which Go's stacks must never hold.
static int all_reduce(const void* src, void* dst, int count, MPI_Datatype type, MPI_Op op, MPI_Comm group) {
  return MPI_Allreduce(src == dst ? MPI_IN_PLACE : src, dst, count, type, op, group);
}
*/
import "C"

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/comm"
)

// A reduction goes in pieces with this many bytes for each rank. They stay in the second-level cache, and spare MPI a
// temporary of the whole size.
const shareBytes = 256 << 10

// native returns MPI's own form of a reduction, if it has one with the right answers. It has no 16-bit floats, its minimum
// and maximum may lose a NaN, and Open MPI's vector code saturates small integers. Those are exchanged and then combined.
func native(dtype abi.DType, op abi.Combiner) (_ C.MPI_Datatype, _ C.MPI_Op, exists bool) {
	element, combiner := C.MPI_Datatype(C.MPI_FLOAT), C.MPI_Op(C.MPI_SUM)
	if dtype == abi.F64 {
		element = C.MPI_DOUBLE
	}
	if op == abi.Mul {
		combiner = C.MPI_PROD
	}
	return element, combiner, (dtype == abi.F32 || dtype == abi.F64) && (op == abi.Add || op == abi.Mul)
}

func (g *group) AllReduce(dst, src []byte, dtype abi.DType, op abi.Combiner) error {
	return g.use(func() error {
		pieceBytes := min(g.Size()*shareBytes, 1<<30)
		for start := 0; start < len(src); start += pieceBytes {
			end := min(start+pieceBytes, len(src))
			if err := g.allReducePiece(dst[start:end], src[start:end], dtype, op); err != nil {
				return err
			}
		}
		return nil
	})
}

func (g *group) allReducePiece(dst, src []byte, dtype abi.DType, op abi.Combiner) error {
	count := len(src) / dtype.Size()
	if element, combiner, exists := native(dtype, op); exists {
		return g.blocking(func() C.int {
			return C.all_reduce(address(src), address(dst), C.int(count), element, combiner, g.handle)
		})
	}
	sizes := make([]int, g.Size())
	for rank := range sizes {
		sizes[rank] = ((rank+1)*count/g.Size() - rank*count/g.Size()) * dtype.Size()
	}
	shares := backToBack(sizes)
	mine, err := g.combine(src, shares, dtype, op)
	if err != nil {
		return err
	}
	return g.exchange(dst, mine, shares, g.toEach(len(mine)))
}

func (g *group) ReduceScatter(dst, src []byte, dtype abi.DType, op abi.Combiner) error {
	return g.use(func() error {
		if element, combiner, exists := native(dtype, op); exists && len(src) <= maxCount {
			counts := slices.Repeat([]C.int{C.int(len(dst) / dtype.Size())}, g.Size())
			return g.blocking(func() C.int {
				return C.MPI_Reduce_scatter(address(src), address(dst), &counts[0], element, combiner, g.handle)
			})
		}
		shares := make([]span, g.Size())
		for start := 0; start < len(dst); start += shareBytes {
			for rank := range shares {
				shares[rank] = span{rank*len(dst) + start, min(shareBytes, len(dst)-start)}
			}
			mine, err := g.combine(src, shares, dtype, op)
			if err != nil {
				return err
			}
			copy(dst[start:], mine)
		}
		return nil
	})
}

// combine sends each rank its share of src, and returns the reduction of this rank's, which lasts until the next call.
func (g *group) combine(src []byte, shares []span, dtype abi.DType, op abi.Combiner) ([]byte, error) {
	size := shares[g.rank].size
	g.scratch = slices.Grow(g.scratch[:0], g.Size()*size)[:g.Size()*size]
	if err := g.exchange(g.scratch, src, g.equalParts(size), shares); err != nil || size == 0 {
		return nil, err
	}
	comm.Reduce(g.scratch[:size], slices.Collect(slices.Chunk(g.scratch, size)), dtype, op)
	return g.scratch[:size], nil
}
