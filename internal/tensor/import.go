package tensor

import (
	"os"
	"runtime"

	"github.com/scoria-ml/scoria/cgo"
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/quant"
)

// FromBlocks makes a quantised tensor from a copy of its blocks.
func FromBlocks(name string, e *Engine, format quant.Format, shape []int, blocks []byte) (*Tensor, error) {
	return importBytes(name, e, abi.F32, format, shape, cgo.Bytes{Data: blocks, File: -1, Size: int64(len(blocks))})
}

// Map makes a tensor of size bytes of a file, which may then be closed. It is dense if the format is quant.F32, and
// otherwise quantised, with the dtype F32. The CPU uses the bytes where they lie, and other devices copy them. A write
// to a dense one never reaches the file.
func Map(name string, e *Engine, dtype abi.DType, format quant.Format, shape []int, file *os.File, offset, size int64) (*Tensor, error) {
	defer runtime.KeepAlive(file)
	descriptor := int(file.Fd())
	if descriptor < 0 {
		return nil, Errorf(abi.ErrArgument, name, "the file is nil or closed")
	}
	return importBytes(name, e, dtype, format, shape, cgo.Bytes{File: descriptor, Offset: offset, Size: size})
}

func importBytes(name string, e *Engine, dtype abi.DType, format quant.Format, shape []int, from cgo.Bytes) (*Tensor, error) {
	var c call
	var made abi.Tensor
	if _, err := c.begin(name, e, nil, nil); err != nil {
		return nil, err
	}
	c.run(func() abi.Status { return cgo.Import(&c.Call, dtype, int(format), shape, from, &made) })
	if err := c.end(nil); err != nil {
		return nil, err
	}
	return c.adopt(&made), nil
}

// Format returns the encoding of the tensor's storage, which is quant.F32 if it has none.
func (t *Tensor) Format() quant.Format {
	details, _ := t.Details()
	return quant.Format(details.Format)
}

// Blocks returns a copy of a quantised tensor's blocks.
func (t *Tensor) Blocks(name string) ([]byte, error) {
	c := call{lane: awaitingDevice}
	inputs := []*Tensor{t}
	handles, err := c.begin(name, nil, inputs, nil)
	if err != nil {
		return nil, err
	}
	var blocks []byte
	if format := t.Format(); format != quant.F32 {
		blocks = make([]byte, format.Bytes(t.Count()))
	}
	c.run(func() abi.Status { return cgo.Export(&c.Call, handles[0], blocks) })
	if err := c.end(inputs); err != nil {
		return nil, err
	}
	return blocks, nil
}
