//go:build cgo && (scoria_source || (linux && (amd64 || arm64)) || (windows && amd64) || (darwin && arm64))

package cgo

/*
#cgo noescape scoria_host_step
#cgo nocallback scoria_host_step
#cgo noescape scoria_host_memory
#cgo nocallback scoria_host_memory
#cgo noescape scoria_host_tensors
#cgo nocallback scoria_host_tensors
#cgo noescape scoria_host_gradient
#cgo nocallback scoria_host_gradient
#cgo noescape scoria_host_question
#cgo nocallback scoria_host_question
#cgo noescape scoria_unused_functions
#cgo nocallback scoria_unused_functions
#cgo noescape scoria_inner_pull_back
#cgo nocallback scoria_inner_pull_back
#cgo noescape scoria_resume
#cgo nocallback scoria_resume
#cgo nocallback scoria_abandon

#include "scoria.h"
*/
import "C"

import (
	"sync/atomic"
	"unsafe"

	"github.com/scoria-ml/scoria/internal/abi"
)

// HostStep calls scoria_host_step.
func HostStep(c *abi.Call, inputs []abi.Handle, outlines []int, lends int, results []abi.Tensor) abi.Status {
	return abi.Status(C.scoria_host_step(record(c), handles(inputs), count(inputs), integers(outlines), count(outlines),
		C.int32_t(lends), tensors(results), count(results)))
}

// HostMemory calls scoria_host_memory, for a step that has that many inputs and results.
func HostMemory(c *abi.Call, operands int) ([][]byte, abi.Status) {
	spans, memory := make([]C.scoria_span, operands), make([][]byte, operands)
	status := C.scoria_host_memory(record(c), unsafe.SliceData(spans), count(spans))
	for i, span := range spans {
		memory[i] = unsafe.Slice((*byte)(span.data), span.bytes)
	}
	return memory, abi.Status(status)
}

// HostTensors calls scoria_host_tensors.
func HostTensors(c *abi.Call, lent []abi.Tensor) abi.Status {
	return abi.Status(C.scoria_host_tensors(record(c), tensors(lent), count(lent)))
}

// HostGradient calls scoria_host_gradient.
func HostGradient(c *abi.Call, function uint64, portable int, inputs, saved, results []abi.Handle) abi.Status {
	return abi.Status(C.scoria_host_gradient(record(c), C.uint64_t(function), C.int32_t(portable), handles(inputs), count(inputs),
		handles(saved), count(saved), handles(results), count(results)))
}

// HostQuestion calls scoria_host_question.
func HostQuestion(c *abi.Call, given []abi.Tensor, flags []int32) abi.Status {
	return abi.Status(C.scoria_host_question(record(c), tensors(given), count(given),
		as[C.int32_t](unsafe.SliceData(flags)), count(flags)))
}

// UnusedFunctions calls scoria_unused_functions, and returns the part of room that it has filled.
func UnusedFunctions(room []uint64) []uint64 {
	return room[:C.scoria_unused_functions(as[C.uint64_t](unsafe.SliceData(room)), C.int32_t(len(room)))]
}

// InnerPullBack calls scoria_inner_pull_back.
func InnerPullBack(c *abi.Call, values, weights, watched []abi.Handle, once int, results []abi.Tensor) abi.Status {
	return abi.Status(C.scoria_inner_pull_back(record(c), handles(values), handles(weights), count(values),
		handles(watched), count(watched), C.int32_t(once), tensors(results)))
}

// Resume calls scoria_resume.
func Resume(c *abi.Call, answer []abi.Handle, cancel *atomic.Int32, results []abi.Tensor) abi.Status {
	return abi.Status(C.scoria_resume(record(c), handles(answer), count(answer), as[C.int32_t](cancel),
		tensors(results), count(results)))
}

// Abandon calls scoria_abandon.
func Abandon(paused uint64) { C.scoria_abandon(C.uint64_t(paused)) }
