package gguf

import (
	"fmt"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/quant"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// Format is how a file stores a tensor's numbers. Any but F32 and F16 converts to the [oa.Format] of the same name.
type Format uint8

// The formats that can be read and written.
const (
	F32   = Format(quant.F32)
	F16   = Format(quant.F16)
	BF16  = Format(quant.BF16)
	Q8_0  = Format(quant.Q8_0)
	Q6K   = Format(quant.Q6K)
	Q5_1  = Format(quant.Q5_1)
	Q5_0  = Format(quant.Q5_0)
	Q5K   = Format(quant.Q5K)
	Q4_1  = Format(quant.Q4_1)
	Q4_0  = Format(quant.Q4_0)
	Q4K   = Format(quant.Q4K)
	IQ4NL = Format(quant.IQ4NL)
	IQ4XS = Format(quant.IQ4XS)
	MXFP4 = Format(quant.MXFP4)
	Q3K   = Format(quant.Q3K)
	Q2K   = Format(quant.Q2K)
)

// String returns the name that GGUF's tools use, such as "Q4_K".
func (f Format) String() string { return quant.Format(f).String() }

// Load returns a tensor on an engine: a dense matrix for F32 and F16, and otherwise a quantised one.
//
// On the CPU the file is mapped and not copied, so it must not be changed in place while the matrix lives. It may be
// deleted, or replaced as [Write] does. A write to the matrix never reaches it.
func (f *File) Load(e *oa.Engine, name string) (*oa.Matrix, error) {
	const call = "gguf.File.Load"
	t, err := f.find("Load", name)
	if err != nil {
		return nil, err
	}
	// Reading a mapping beyond the end of its file would end the process.
	if info, err := t.part.Stat(); err != nil {
		return nil, fmt.Errorf("%s: the file is %w", call, oa.ErrClosed)
	} else if info.Size() < t.start+t.bytes {
		return nil, fmt.Errorf("%s: %s was truncated while it was open", call, t.part.Name())
	}
	dtype, format := oa.F32, t.Format
	if format == F16 {
		dtype, format = oa.F16, F32
	}
	m, err := tensor.Map(call, (*tensor.Engine)(e), abi.DType(dtype), quant.Format(format), t.Shape, t.part, t.start, t.bytes)
	if err != nil {
		return nil, about("tensor", name, err)
	}
	return (*oa.Matrix)(m), nil
}
