//go:build mpi

package mpicomm

import (
	"bytes"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/comm"
	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/mpitest"
	"github.com/scoria-ml/scoria/internal/tensor"
)

var huge = flag.Bool("huge", false, "also move more than 2^31 bytes, which takes 5 GB of memory")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func inWorld(t *testing.T, ranks int, body func(w *World), flags ...string) {
	t.Helper()
	mpitest.OnRanks(t, ranks, func() {
		w := enginetest.Must(Start(comm.DefaultTimeout))
		body(w)
		if !w.Broken() {
			check(t, w.Close("closing"))
		}
	}, flags...)
}

func TestCollectives(t *testing.T) {
	inWorld(t, 3, func(w *World) {
		groups := [][]int{{2, 0}, {1}}
		part := enginetest.Must(w.Split(groups))
		if want := [][2]int{{1, 2}, {0, 1}, {0, 2}}[w.Rank()]; [2]int{part.Rank(), part.Size()} != want {
			t.Fatalf("rank %d of %d in its group, want %v", part.Rank(), part.Size(), want)
		}
		// With the low limit, buffers take the way of those past 2^31 bytes.
		for _, maxCount = range []int{math.MaxInt32, 100} {
			for _, c := range []comm.Comm{w, part} {
				for _, size := range []int{0, 8, 800} {
					checkMoves(t, c, size)
					for dtype := abi.Bool; dtype <= abi.F64; dtype++ {
						for op := abi.Add; op <= abi.Min; op++ {
							checkReductions(t, c, size, dtype, op)
						}
					}
				}
			}
		}
		maxCount = math.MaxInt32
		checkReductions(t, w, shareBytes+8, abi.F32, abi.Add)
		checkReductions(t, w, shareBytes+8, abi.I16, abi.Add)
	})
}

// noise is what one rank sends to another.
func noise(from, to, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(from), byte(to)}).Read(data)
	return data
}

func checkMoves(t *testing.T, c comm.Comm, size int) {
	me := c.Rank()
	var gathered, sent, received, raggedSent, raggedReceived []byte
	var sentSizes, receivedSizes []int
	ragged := func(from, to int) []byte { return noise(from, to, size*((2*from+to)%4)) }
	for rank := range c.Size() {
		gathered = append(gathered, noise(rank, 0, size)...)
		sent, received = append(sent, noise(me, rank, size)...), append(received, noise(rank, me, size)...)
		raggedSent, raggedReceived = append(raggedSent, ragged(me, rank)...), append(raggedReceived, ragged(rank, me)...)
		sentSizes, receivedSizes = append(sentSizes, len(ragged(me, rank))), append(receivedSizes, len(ragged(rank, me)))
	}
	expect(t, "AllGather", gathered, func(dst []byte) error { return c.AllGather(dst, noise(me, 0, size)) })
	expect(t, "AllToAll", received, func(dst []byte) error { return c.AllToAll(dst, sent) })
	expect(t, "AllToAllRagged", raggedReceived, func(dst []byte) error { return c.AllToAllRagged(dst, raggedSent, receivedSizes, sentSizes) })
}

func expect(t *testing.T, name string, want []byte, fill func(dst []byte) error) {
	t.Helper()
	got := make([]byte, len(want))
	if check(t, fill(got)); !bytes.Equal(got, want) {
		t.Errorf("%s into %d bytes gives other values", name, len(want))
	}
}

// operand is noise, with NaNs among it. Where MPI chooses the order, it is small numbers, whose results are exact.
func operand(rank, size int, dtype abi.DType, op abi.Combiner) []byte {
	data := noise(rank, 0, size)
	if _, _, ordered := native(dtype, op); !ordered {
		if rank == 1 {
			copy(data, bytes.Repeat([]byte{0xff}, 8))
		}
		return data
	}
	singles, doubles := make([]float32, size/4), make([]float64, size/4)
	for i := range singles {
		singles[i], doubles[i] = float32(data[i])-99.5, float64(data[i])-99.5
	}
	if dtype == abi.F32 {
		return tensor.AsBytes(singles)
	}
	return tensor.AsBytes(doubles)[:size]
}

func checkReductions(t *testing.T, c comm.Comm, size int, dtype abi.DType, op abi.Combiner) {
	parts := make([][]byte, c.Size())
	for rank := range parts {
		parts[rank] = operand(rank, size*c.Size(), dtype, op)
	}
	want, mine := make([]byte, size*c.Size()), slices.Clone(parts[c.Rank()])
	comm.Reduce(want, parts, dtype, op)
	name := dtype.String() + " " + [...]string{"add", "mul", "max", "min"}[op]
	expect(t, "AllReduce "+name, want, func(dst []byte) error { return c.AllReduce(dst, mine, dtype, op) })
	expect(t, "ReduceScatter "+name, want[c.Rank()*size:][:size], func(dst []byte) error { return c.ReduceScatter(dst, mine, dtype, op) })
	// The ranks' shares differ, and some may be empty.
	short := min(len(want), len(want)/c.Size()+dtype.Size())
	expect(t, "AllReduce in place "+name, want[:short], func(dst []byte) error {
		copy(dst, mine)
		return c.AllReduce(dst, dst, dtype, op)
	})
}

func TestPast2To31Bytes(t *testing.T) {
	if !*huge {
		t.Skip("needs -huge")
	}
	inWorld(t, 2, func(w *World) {
		const size = 1<<31 + 4096
		data, sent, received := make([]byte, size), []int{0, size}, []int{0, 0}
		dst, src := data[:0], data
		if w.Rank() == 0 {
			for i := 0; i < size; i += 4096 {
				data[i] = byte(i / 4096 % 101)
			}
		} else {
			dst, src, sent, received = src, dst, []int{0, 0}, []int{size, 0}
		}
		check(t, w.AllToAllRagged(dst, src, received, sent))
		// The values are subnormal as F32, where doubling them doubles the lowest byte.
		check(t, w.AllReduce(data, data, abi.F32, abi.Add))
		for i := 0; i < size; i += 4096 {
			if want := byte(i / 4096 % 101 * 2); data[i] != want {
				t.Fatalf("byte %d is %d, want %d", i, data[i], want)
			}
		}
	}, "-huge")
}
