//go:build cgo && (scoria_source || (linux && (amd64 || arm64)) || (windows && amd64) || (darwin && arm64))

package cgo

/*
#cgo noescape scoria_import
#cgo nocallback scoria_import
#cgo noescape scoria_export
#cgo nocallback scoria_export

#include "scoria.h"
*/
import "C"

import (
	"unsafe"

	"github.com/scoria-ml/scoria/internal/abi"
)

// Import calls scoria_import.
func Import(c *abi.Call, dtype abi.DType, format int, shape []int, from Bytes, result *abi.Tensor) abi.Status {
	return abi.Status(C.scoria_import(record(c), C.int32_t(dtype), C.int32_t(format), integers(shape), count(shape),
		unsafe.Pointer(unsafe.SliceData(from.Data)), C.int64_t(from.Size), C.int32_t(from.File), C.int64_t(from.Offset),
		as[C.scoria_tensor](result)))
}

// Export calls scoria_export.
func Export(c *abi.Call, tensor abi.Handle, data []byte) abi.Status {
	return abi.Status(C.scoria_export(record(c), C.scoria_handle(tensor), unsafe.Pointer(unsafe.SliceData(data)),
		count(data)))
}
