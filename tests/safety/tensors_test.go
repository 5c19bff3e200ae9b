package safety

import (
	"encoding/binary"
	"math"
	"reflect"
	"slices"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

// isTensor reports whether the type is a pointer to a Matrix, an Array or one of mila's tensors.
func isTensor(kind reflect.Type) bool {
	return kind.Kind() == reflect.Pointer && kind.ConvertibleTo(matrixType)
}

func asMatrix(v reflect.Value) *oa.Matrix { return (*oa.Matrix)(v.UnsafePointer()) }

// theme is what the arguments of one call mostly share, so that they often fit each other.
type theme struct {
	*world
	size, rank int
	dtype      oa.DType
	earlier    []*oa.Matrix
	alike      bool           // all matrices have one shape and dtype, and none requires grad
	filling    []reflect.Type // the structs that are being drawn, since one may hold others of its type
}

func (w *world) newTheme() *theme {
	return &theme{
		world: w,
		size:  pick(w, 1, 2, 2, 2, 3, 3, 4, 4, 7, 18, 67),
		rank:  pick(w, 1, 2, 2, 2, 3, 3, 4, 4, 0, 8),
		dtype: pick(w, oa.F32, oa.F32, oa.F32, oa.F32, oa.F16, oa.BF16, w.anyDType(), w.anyDType()),
		alike: w.oneIn(4),
	}
}

func (w *world) anyDType() oa.DType { return oa.DType(w.IntN(int(oa.F64) + 1)) }

func (th *theme) extent() int {
	if n := th.size; th.oneIn(5) {
		return pick(th.world, 0, 1, 1, n+1, n+1, 2*n, n*n, n/2, 2)
	}
	return th.size
}

func (th *theme) shape() []int {
	shape := make([]int, pick(th.world, th.rank, th.rank, th.IntN(5), 1, 2))
	for i, count := 0, 1; i < len(shape); i++ {
		if shape[i] = th.extent(); count*shape[i] > mostElements {
			shape[i] = 1
		}
		count *= max(shape[i], 1)
	}
	return shape
}

// matrix returns one that may well be right for the call.
func (th *theme) matrix() (m *oa.Matrix) {
	defer func() { th.earlier = append(th.earlier, m) }()
	if old, ok := th.recall(matrixType, shelfSize); ok && th.oneIn(8) {
		return asMatrix(old)
	}
	dtype, shape := th.dtype, th.shape()
	if len(th.earlier) > 0 {
		other := pick(th.world, th.earlier...)
		if th.oneIn(12) {
			return other
		}
		if (th.alike || th.oneIn(2)) && other.NumElements() <= mostElements {
			shape = other.Shape()
		}
	}
	if !th.alike && th.oneIn(3) {
		dtype = pick(th.world, oa.I32, oa.I32, oa.U32, oa.U32, oa.I64, oa.U64, oa.Bool, oa.F32)
	}
	return th.build(th.engine, dtype, shape, false)
}

// wildMatrix returns a matrix that is wrong in one way. Often it differs from the old one only in its values.
func (th *theme) wildMatrix(old *oa.Matrix) *oa.Matrix {
	dtype, shape := old.DType(), old.Shape()
	if old.NumElements() > mostElements {
		shape = nil
	}
	switch th.IntN(16) {
	case 0:
		return pick(th.world, nil, new(oa.Matrix), old.Reshape(-2))
	case 1:
		closed := th.build(th.engine, dtype, shape, false)
		_ = closed.Close()
		return closed
	case 2:
		return th.build(th.foreign, dtype, shape, false)
	case 3, 4:
		dtype = th.anyDType()
	case 5, 6, 7:
		if len(shape) > 0 {
			shape[th.IntN(len(shape))] = pick(th.world, 0, 0, 1, th.size+1)
		}
	case 8:
		if len(shape) > 1 {
			// Nothing bounds the other extents of an empty tensor but the limit on a shape.
			axes := th.Perm(len(shape))
			shape[axes[0]], shape[axes[1]] = 0, pick(th.world, math.MaxInt32, 1<<16)
		}
	case 9:
		shape = slices.Insert(shape, 0, make([]int, th.IntN(max(9-len(shape), 1)))...)
		for i := range len(shape) - old.Rank() {
			shape[i] = 1
		}
	}
	return th.build(th.engine, dtype, shape, true)
}

// build makes a matrix of that shape, which may be a view and may require grad.
func (th *theme) build(e *oa.Engine, dtype oa.DType, shape []int, wild bool) *oa.Matrix {
	stored, view := slices.Clone(shape), func(m *oa.Matrix) *oa.Matrix { return m }
	if rank := len(shape); rank > 0 {
		switch axis := th.IntN(rank); th.IntN(12) {
		case 0:
			stored[axis]++
			view = func(m *oa.Matrix) *oa.Matrix { return m.Narrow(axis, 1, stored[axis]) }
		case 1:
			order := th.Perm(rank)
			for i, from := range order {
				stored[from] = shape[i]
			}
			view = func(m *oa.Matrix) *oa.Matrix { return m.Permute(order...) }
		case 2:
			stored[axis] = 1
			view = func(m *oa.Matrix) *oa.Matrix { return (*oa.Matrix)(plax.BroadcastInDim((*tenzr.Array)(m), shape, nil)) }
		case 3:
			view = func(m *oa.Matrix) *oa.Matrix { return (*oa.Matrix)(plax.Reverse((*tenzr.Array)(m), []int{axis})) }
		}
	}
	count := 1
	for _, extent := range stored {
		count = min(count*extent, 4*mostElements)
	}
	m, err := oa.FromBytes(e, dtype, stored, th.elements(dtype, count, wild))
	if m = view((*oa.Matrix)(tensor.Chain((*tensor.Tensor)(m), err))); !th.alike && th.oneIn(3) {
		_ = m.SetRequiresGrad(true) // only floats can
	}
	return m
}

// elements returns small numbers that serve as indices too, or else every kind of bit pattern.
func (th *theme) elements(dtype oa.DType, count int, wild bool) (data []byte) {
	for range count {
		small := th.IntN(th.size)
		bits := uint64(small)
		switch value := float32(small) - 0.5; dtype {
		case oa.F16:
			bits = uint64(oa.ToFloat16(value))
		case oa.BF16:
			bits = uint64(oa.ToBFloat16(value))
		case oa.F32:
			bits = uint64(math.Float32bits(value))
		case oa.F64:
			bits = math.Float64bits(float64(value))
		}
		if wild && !th.oneIn(3) {
			top := uint64(1) << (8*dtype.Size() - 1)
			bits = pick(th.world, th.Uint64(), th.Uint64()>>th.IntN(64), math.MaxUint64, top, top-1, top>>1, 0x7f800000,
				uint64(th.size), uint64(th.size*th.size+1), -uint64(th.size)-1, 0)
		}
		data = binary.LittleEndian.AppendUint64(data, bits)[:len(data)+dtype.Size()]
	}
	return data
}
