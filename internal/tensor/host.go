package tensor

import (
	"reflect"
	"unsafe"

	"github.com/scoria-ml/scoria/cgo"
	"github.com/scoria-ml/scoria/internal/abi"
)

// Upload makes a tensor from row-major bytes.
func Upload(name string, e *Engine, dtype abi.DType, shape []int, data []byte) (t *Tensor, err error) {
	if r := sketching(); r != nil {
		r.outside(func() { t, err = Upload(name, e, dtype, shape, data) })
		return t, err
	}
	var c call
	var made abi.Tensor
	if _, err := c.begin(name, e, nil, nil); err != nil {
		return nil, err
	}
	c.run(func() abi.Status { return cgo.Upload(&c.Call, dtype, shape, data, &made) })
	if err := c.end(nil); err != nil {
		return nil, err
	}
	return c.adopt(&made), nil
}

// FromSlice makes a tensor from row-major values of one of oa's element types.
func FromSlice[T any](name string, e *Engine, shape []int, values []T) (*Tensor, error) {
	return Upload(name, e, DTypeOf[T](), shape, AsBytes(values))
}

// Read returns the values in row-major order. T must match the dtype.
func Read[T any](name string, t *Tensor) ([]T, error) {
	if want := DTypeOf[T](); t.Usable() && want != t.dtype {
		return nil, Errorf(abi.ErrDType, name, "the tensor holds %v, not %v", t.dtype, want)
	}
	return download[T](name, t, t.Count())
}

// Bytes returns the values in row-major order.
func (t *Tensor) Bytes(name string) ([]byte, error) {
	return download[byte](name, t, t.Count()*t.DType().Size())
}

func download[T any](name string, t *Tensor, count int) ([]T, error) {
	c := call{lane: awaitingDevice}
	inputs := []*Tensor{t}
	handles, err := c.begin(name, nil, inputs, make([]abi.Handle, 0, 1))
	if err != nil {
		return nil, err
	}
	// A broadcast view may be far larger than its storage, and Go cannot recover from a failed allocation.
	if bytes := int64(t.Count() * t.dtype.Size()); bytes > hostMemory()/2 && bytes > t.engine.liveBytes() {
		return nil, Errorf(abi.ErrOutOfMemory, name, "the host has no room for %d bytes", bytes)
	}
	values := make([]T, count)
	data := AsBytes(values)
	c.run(func() abi.Status { return cgo.Download(&c.Call, handles[0], data) })
	if err := c.end(inputs); err != nil {
		return nil, err
	}
	if t.dtype == abi.Bool {
		// Any byte may have been uploaded, but a Go bool must be 0 or 1.
		for i, b := range data {
			data[i] = min(b, 1)
		}
	}
	return values, nil
}

// AsBytes returns the memory of a slice of numbers.
func AsBytes[T any](values []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(zero)))
}

var dtypesByName = map[string]abi.DType{
	"bool": abi.Bool, "uint8": abi.U8, "uint16": abi.U16, "uint32": abi.U32, "uint64": abi.U64,
	"int8": abi.I8, "int16": abi.I16, "int32": abi.I32, "int64": abi.I64,
	"Float16": abi.F16, "BFloat16": abi.BF16, "float32": abi.F32, "float64": abi.F64,
}

// DTypeOf returns the dtype of one of oa's element types.
func DTypeOf[T any]() abi.DType { return dtypesByName[reflect.TypeFor[T]().Name()] }
