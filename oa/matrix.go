package oa

import (
	"math"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/quant"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Matrix is a tensor of up to 8 axes and 2^31-1 elements: a view of shared storage, with optional gradient state.
// It may carry an error instead. Its methods accept nil, and its zero value has no storage.
type Matrix tensor.Tensor

// Err returns the error that the matrix carries, or why it cannot be used. It does not wait for the device.
func (m *Matrix) Err() error { return m.core().Check("oa.Matrix") }

// Close frees the matrix without waiting for the device. Its storage goes once no view and no gradient needs it.
// Closing again does nothing.
func (m *Matrix) Close() error {
	m.core().Close()
	return nil
}

// Keep takes the matrix out of every enclosing [Scope], and returns it. In a traced function it becomes state that is
// initialised once.
func (m *Matrix) Keep() *Matrix { return (*Matrix)(m.core().Keep("oa.Matrix.Keep")) }

// Engine returns the matrix's engine, or nil if it never had storage.
func (m *Matrix) Engine() *Engine { return (*Engine)(m.core().Engine()) }

// Device returns the device of the matrix's engine.
func (m *Matrix) Device() Device { return m.Engine().Device() }

// DType returns the type of the elements.
func (m *Matrix) DType() DType { return DType(m.core().DType()) }

// Shape returns a copy of the extents.
func (m *Matrix) Shape() []int { return m.core().Shape() }

// Rank returns the number of axes.
func (m *Matrix) Rank() int { return m.core().Rank() }

// Size returns the extent of an axis, which may count from the end, or -1 if there is no such axis.
func (m *Matrix) Size(dim int) int { return m.core().Size(dim) }

// NumElements returns the product of the extents, or 0 if the matrix never had storage.
func (m *Matrix) NumElements() int { return m.core().Count() }

// ByteSize returns the size of the elements in this view, or of their blocks if they are quantised.
func (m *Matrix) ByteSize() int {
	if format := m.core().Format(); format != quant.F32 {
		return format.Bytes(m.NumElements())
	}
	return m.NumElements() * m.DType().Size()
}

func (m *Matrix) details() abi.Details {
	details, _ := m.core().Details()
	return details
}

// Stride returns the step along each axis, in elements.
func (m *Matrix) Stride() []int { return m.core().Strides() }

// ByteOffset returns where the first element lies in the shared storage.
func (m *Matrix) ByteOffset() int { return m.details().ByteOffset }

// HasStorage reports whether the matrix has elements and can be used.
func (m *Matrix) HasStorage() bool { return m.core().Usable() && m.NumElements() > 0 }

// IsEmpty reports whether the matrix lacks elements or storage.
func (m *Matrix) IsEmpty() bool { return !m.HasStorage() }

// IsHostAccessible reports whether the storage lies in the host's memory, so that reading it waits for no device.
func (m *Matrix) IsHostAccessible() bool { return m.HasStorage() && m.Device().info.Kind == tensor.CPU }

// IsOnDevice reports whether the storage lies on a Vulkan device.
func (m *Matrix) IsOnDevice() bool { return m.HasStorage() && m.Device().info.Kind != tensor.CPU }

// HeapSlot returns a number that all views of one Vulkan storage share, or -1 for a matrix that is not on a device.
func (m *Matrix) HeapSlot() int {
	if !m.IsOnDevice() {
		return -1
	}
	return int(m.details().Storage & math.MaxInt)
}

// MemoryPlacement says where a matrix's storage lies. Values can be compared.
type MemoryPlacement struct{ host, device bool }

// MemoryPlacement returns where the storage lies.
func (m *Matrix) MemoryPlacement() MemoryPlacement {
	return MemoryPlacement{m.IsHostAccessible(), m.IsOnDevice()}
}

// String returns "host", "device" or "none".
func (p MemoryPlacement) String() string {
	switch {
	case p.host:
		return "host"
	case p.device:
		return "device"
	}
	return "none"
}

// CurrentStorageMutationVersion returns how many writes in place the shared storage has had.
func (m *Matrix) CurrentStorageMutationVersion() uint64 { return m.details().Version }

// ObserveStorageMutationVersion is [Matrix.CurrentStorageMutationVersion], since every storage counts from the start.
func (m *Matrix) ObserveStorageMutationVersion() uint64 { return m.CurrentStorageMutationVersion() }

// MarkStorageMutation counts one more write, so that a gradient that needs the old values fails. Scoria's own writes
// count themselves.
func (m *Matrix) MarkStorageMutation() error {
	return m.do("oa.Matrix.MarkStorageMutation", abi.MarkWritten)
}

func (m *Matrix) do(name string, action abi.TensorAction) error {
	_, err := m.core().Do(name, action, nil)
	return err
}
