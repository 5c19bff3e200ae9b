//go:build mpi

package mpicomm

// #include <mpi.h>
import "C"

import (
	"math"
	"slices"
	"unsafe"

	"github.com/scoria-ml/scoria/internal/comm"
)

// maxCount is the most that MPI's counts and displacements hold. Tests lower it.
var maxCount = math.MaxInt32

// span is a range of bytes in a buffer.
type span struct{ start, size int }

// backToBack returns spans of those sizes.
func backToBack(sizes []int) []span {
	spans := make([]span, len(sizes))
	end := 0
	for i, size := range sizes {
		spans[i] = span{end, size}
		end += size
	}
	return spans
}

// equalParts returns a span of that size for each rank.
func (g *group) equalParts(size int) []span { return backToBack(slices.Repeat([]int{size}, g.Size())) }

// toEach returns the same span for each rank.
func (g *group) toEach(size int) []span { return slices.Repeat([]span{{0, size}}, g.Size()) }

// address is never null, which MPI may refuse even where it moves nothing.
func address(data []byte) unsafe.Pointer {
	if len(data) == 0 {
		return unsafe.Pointer(new(byte))
	}
	return unsafe.Pointer(&data[0])
}

func (g *group) AllGather(dst, src []byte) error {
	return g.use(func() error {
		switch {
		case len(src) == 0:
			return nil
		case len(src) <= comm.NoteBytes:
			return g.meet(dst, src)
		case len(dst) > maxCount:
			return g.exchange(dst, src, g.equalParts(len(src)), g.toEach(len(src)))
		}
		size := C.int(len(src))
		return g.blocking(func() C.int {
			return C.MPI_Allgather(address(src), size, C.MPI_BYTE, address(dst), size, C.MPI_BYTE, g.handle)
		})
	})
}

func (g *group) AllToAll(dst, src []byte) error {
	return g.use(func() error {
		size := len(src) / g.Size()
		if len(src) > maxCount {
			return g.exchange(dst, src, g.equalParts(size), g.equalParts(size))
		}
		return g.blocking(func() C.int {
			return C.MPI_Alltoall(address(src), C.int(size), C.MPI_BYTE, address(dst), C.int(size), C.MPI_BYTE, g.handle)
		})
	})
}

func (g *group) AllToAllRagged(dst, src []byte, dstSizes, srcSizes []int) error {
	return g.use(func() error { return g.exchange(dst, src, backToBack(dstSizes), backToBack(srcSizes)) })
}

// exchange sends a span to each rank and receives one from each, of any size and at any offset.
func (g *group) exchange(dst, src []byte, dstSpans, srcSpans []span) error {
	var in, out layout
	defer in.free()
	defer out.free()
	if err := in.describe(dstSpans); err != nil {
		return err
	}
	if err := out.describe(srcSpans); err != nil {
		return err
	}
	return g.blocking(func() C.int {
		return C.MPI_Alltoallw(address(src), &out.counts[0], &out.starts[0], &out.types[0],
			address(dst), &in.counts[0], &in.starts[0], &in.types[0], g.handle)
	})
}

// layout is spans as MPI takes them.
type layout struct {
	counts, starts []C.int
	types          []C.MPI_Datatype
}

// describe gives a span that ends past maxCount a datatype of its own, whose displacements have 64 bits.
func (l *layout) describe(spans []span) error {
	l.counts, l.starts = make([]C.int, len(spans)), make([]C.int, len(spans))
	l.types = slices.Repeat([]C.MPI_Datatype{C.MPI_BYTE}, len(spans))
	for i, s := range spans {
		if s.size == 0 {
			continue
		}
		if s.start+s.size <= maxCount {
			l.counts[i], l.starts[i] = C.int(s.size), C.int(s.start)
			continue
		}
		var sizes []C.int
		var starts []C.MPI_Aint
		for done := 0; done < s.size; done += maxCount {
			sizes, starts = append(sizes, C.int(min(maxCount, s.size-done))), append(starts, C.MPI_Aint(s.start+done))
		}
		l.counts[i] = 1
		if err := statusError(C.MPI_Type_create_hindexed(C.int(len(sizes)), &sizes[0], &starts[0], C.MPI_BYTE, &l.types[i])); err != nil {
			return err
		}
		if err := statusError(C.MPI_Type_commit(&l.types[i])); err != nil {
			return err
		}
	}
	return nil
}

func (l *layout) free() {
	for i := range l.types {
		if l.types[i] != C.MPI_BYTE {
			C.MPI_Type_free(&l.types[i])
		}
	}
}
