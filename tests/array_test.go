package tests

import (
	"encoding/binary"
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// array is the oracle's tensor: row-major float64 values, and the dtype that they have on an engine.
type array struct {
	dtype oa.DType
	shape []int
	data  []float64
}

func isFloat(dtype oa.DType) bool { return dtype >= oa.F16 }

func count(shape []int) int {
	n := 1
	for _, extent := range shape {
		n *= extent
	}
	return n
}

func with(shape []int, axis, extent int) []int {
	shape = slices.Clone(shape)
	shape[axis] = extent
	return shape
}

// positions yields each index of a shape in row-major order, in one reused slice.
func positions(shape []int) iter.Seq2[int, []int] {
	return func(yield func(int, []int) bool) {
		index := make([]int, len(shape))
		for flat := range count(shape) {
			if !yield(flat, index) {
				return
			}
			for axis := len(shape) - 1; axis >= 0; axis-- {
				if index[axis]++; index[axis] < shape[axis] {
					break
				}
				index[axis] = 0
			}
		}
	}
}

func tabulate(dtype oa.DType, shape []int, value func(index []int) float64) array {
	a := array{dtype, shape, make([]float64, count(shape))}
	for flat, index := range positions(shape) {
		a.data[flat] = value(index)
	}
	return a
}

// f32 returns an F32 array.
func f32(shape []int, values ...float64) array { return array{oa.F32, shape, values}.as(oa.F32) }

// list returns an array of one axis.
func list(dtype oa.DType, values ...float64) array {
	return array{dtype, []int{len(values)}, values}.as(dtype)
}

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 1)) }

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// noise returns values in (-size, size).
func noise(r *rand.Rand, dtype oa.DType, size float64, shape ...int) array {
	return tabulate(dtype, shape, func([]int) float64 { return rounded(dtype, size*(2*r.Float64()-1)) })
}

func rounded(dtype oa.DType, value float64) float64 {
	switch dtype {
	case oa.F16:
		return float64(oa.ToFloat16(float32(value)).Float32())
	case oa.BF16:
		return float64(oa.ToBFloat16(float32(value)).Float32())
	case oa.F32:
		return float64(float32(value))
	case oa.F64:
		return value
	}
	return math.Floor(value)
}

// as rounds the values to a dtype whose range holds them.
func (a array) as(dtype oa.DType) array {
	return a.apply(func(v float64) float64 { return rounded(dtype, v) }).typed(dtype)
}

func (a array) typed(dtype oa.DType) array { return array{dtype, a.shape, a.data} }

func (a array) reshaped(shape ...int) array { return array{a.dtype, shape, a.data} }

func (a array) apply(f func(float64) float64) array {
	result := array{a.dtype, a.shape, make([]float64, len(a.data))}
	for i, value := range a.data {
		result.data[i] = f(value)
	}
	return result
}

// at broadcasts: the index may have more axes than the array, and is ignored on those of extent 1.
func (a array) at(index ...int) float64 {
	flat := 0
	for axis, i := range index[len(index)-len(a.shape):] {
		flat = flat*a.shape[axis] + min(i, a.shape[axis]-1)
	}
	return a.data[flat]
}

func (a array) permuted(axes ...int) array {
	source := make([]int, len(axes))
	return tabulate(a.dtype, permutation(a.shape, axes), func(index []int) float64 {
		for i, axis := range axes {
			source[axis] = index[i]
		}
		return a.at(source...)
	})
}

func permutation(values, axes []int) []int {
	result := make([]int, len(axes))
	for i, axis := range axes {
		result[i] = values[axis]
	}
	return result
}

// along replaces each line along an axis by one of the given extent.
func (a array) along(axis, extent int, f func(line []float64) []float64) array {
	shape := with(a.shape, axis, extent)
	result := array{a.dtype, shape, make([]float64, count(shape))}
	inner, line := count(a.shape[axis+1:]), make([]float64, a.shape[axis])
	for i := range count(with(shape, axis, 1)) {
		outer, within := i/inner, i%inner
		for j := range line {
			line[j] = a.data[(outer*len(line)+j)*inner+within]
		}
		for j, value := range f(line) {
			result.data[(outer*extent+j)*inner+within] = value
		}
	}
	return result
}

func (a array) bytes() []byte {
	size := a.dtype.Size()
	data := make([]byte, len(a.data)*size+8)
	for i, value := range a.data {
		bits := uint64(int64(value))
		switch a.dtype {
		case oa.F16:
			bits = uint64(oa.ToFloat16(float32(value)))
		case oa.BF16:
			bits = uint64(oa.ToBFloat16(float32(value)))
		case oa.F32:
			bits = uint64(math.Float32bits(float32(value)))
		case oa.F64:
			bits = math.Float64bits(value)
		}
		binary.LittleEndian.PutUint64(data[i*size:], bits)
	}
	return data[:len(data)-8]
}

func (a array) on(e *oa.Engine) *oa.Matrix {
	return oa.Chain(oa.FromBytes(e, a.dtype, a.shape, a.bytes()))
}

// leafOn returns a matrix that requires grad.
func (a array) leafOn(e *oa.Engine) *oa.Matrix {
	m := a.on(e)
	return oa.Chain(m, m.SetRequiresGrad(true))
}

func fetch(m *oa.Matrix) (array, error) {
	data, err := m.Bytes()
	if err != nil {
		return array{}, err
	}
	a := array{m.DType(), m.Shape(), make([]float64, m.NumElements())}
	for i := range a.data {
		a.data[i] = tensor.Decode(abi.DType(a.dtype), data[i*a.dtype.Size():])
	}
	return a, nil
}
