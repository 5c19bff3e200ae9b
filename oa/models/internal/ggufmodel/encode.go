package ggufmodel

import (
	"context"
	"io"
	"runtime"

	"github.com/scoria-ml/scoria/internal/quant"
	"github.com/scoria-ml/scoria/oa"
)

// A piece of this many numbers stays in a core's cache, and takes a few milliseconds.
const pieceNumbers = 1 << 17

// A rowReader returns some rows of a tensor, counted through all its leading axes. It is safe for concurrent use.
type rowReader func(first, count int) ([]float32, error)

func rowCount(shape []int) int {
	count := 1
	for _, extent := range shape[:len(shape)-1] {
		count *= extent
	}
	return count
}

func byteSize(format quant.Format, shape []int) int {
	return format.Bytes(rowCount(shape) * shape[len(shape)-1])
}

// rowsOf reads a matrix as rows of that length, with row from(i) in place i.
func rowsOf(m *oa.Matrix, length int, from func(i int) int) rowReader {
	return func(first, count int) (values []float32, err error) {
		indices := make([]int32, count)
		for i := range indices {
			indices[i] = int32(from(first + i))
		}
		_, err = oa.Scope(func() ([]*oa.Matrix, error) {
			chosen, err := oa.FromSlice(m.Engine(), []int{count}, indices)
			if err == nil {
				values, err = m.Reshape(m.NumElements()/length, length).Gather(chosen).ReadF32()
			}
			return nil, err
		})
		return values, err
	}
}

func inPlace(i int) int { return i }

// encode writes a tensor in a format, on all cores, and holds only a few pieces of it at a time.
func encode(ctx context.Context, w io.Writer, format quant.Format, shape []int, read rowReader) error {
	type piece struct {
		blocks []byte
		err    error
	}
	ctx, stop := context.WithCancel(ctx)
	// Each piece has a channel of its own, and those queue here, which keeps their order and bounds their count.
	queue := make(chan chan piece, 2*runtime.GOMAXPROCS(0))
	defer func() {
		stop()
		for unwanted := range queue { // so that none still reads after the return
			<-unwanted
		}
	}()
	go func() {
		defer close(queue)
		rows, step := rowCount(shape), max(pieceNumbers/shape[len(shape)-1], 1)
		for first := 0; first < rows && ctx.Err() == nil; first += step {
			result := make(chan piece, 1)
			queue <- result
			go func() {
				values, err := read(first, min(step, rows-first))
				blocks := make([]byte, format.Bytes(len(values)))
				if err == nil {
					err = quant.Encode(format, blocks, values)
				}
				result <- piece{blocks, err}
			}()
		}
	}()
	for result := range queue {
		p := <-result
		if p.err == nil {
			_, p.err = w.Write(p.blocks)
		}
		if p.err != nil {
			return p.err
		}
	}
	return ctx.Err()
}
