//go:build cgo && (scoria_source || (linux && (amd64 || arm64)) || (windows && amd64) || (darwin && arm64))

package cgo

/*
#cgo CFLAGS: -I${SRCDIR}/../native/include

#cgo noescape scoria_devices
#cgo nocallback scoria_devices
#cgo noescape scoria_engine_open
#cgo nocallback scoria_engine_open
#cgo noescape scoria_engine_do
#cgo nocallback scoria_engine_do
#cgo noescape scoria_engine_stats
#cgo nocallback scoria_engine_stats
#cgo noescape scoria_engine_sync
#cgo nocallback scoria_engine_sync
#cgo noescape scoria_profile_stop
#cgo nocallback scoria_profile_stop
#cgo noescape scoria_release
#cgo nocallback scoria_release
#cgo noescape scoria_upload
#cgo nocallback scoria_upload
#cgo noescape scoria_download
#cgo nocallback scoria_download
#cgo noescape scoria_describe
#cgo nocallback scoria_describe
#cgo noescape scoria_tensor_do
#cgo nocallback scoria_tensor_do
#cgo noescape scoria_apply
#cgo nocallback scoria_apply
#cgo noescape scoria_draw_seed
#cgo nocallback scoria_draw_seed
#cgo noescape scoria_gradient_reached
#cgo nocallback scoria_gradient_reached
#cgo noescape scoria_pull_back
#cgo nocallback scoria_pull_back
#cgo noescape scoria_trace_begin
#cgo nocallback scoria_trace_begin
#cgo noescape scoria_trace_finish
#cgo nocallback scoria_trace_finish
#cgo noescape scoria_plan_run
#cgo nocallback scoria_plan_run
#cgo noescape scoria_plan_take_arena
#cgo nocallback scoria_plan_take_arena
#cgo noescape scoria_plan_describe
#cgo nocallback scoria_plan_describe

#include <stdlib.h>
#include "scoria.h"
*/
import "C"

import (
	"sync/atomic"
	"unsafe"

	"github.com/scoria-ml/scoria/internal/abi"
)

// These fail to compile if a Go struct and its C twin differ in size.
var (
	_ [unsafe.Sizeof(abi.Call{})]byte    = [C.sizeof_scoria_call]byte{}
	_ [unsafe.Sizeof(abi.Tensor{})]byte  = [C.sizeof_scoria_tensor]byte{}
	_ [unsafe.Sizeof(abi.Details{})]byte = [C.sizeof_scoria_details]byte{}
	_ [unsafe.Sizeof(abi.Stats{})]byte   = [C.sizeof_scoria_stats]byte{}
)

func as[To, From any](p *From) *To { return (*To)(unsafe.Pointer(p)) }

func record(c *abi.Call) *C.scoria_call { return as[C.scoria_call](c) }

func handles(s []abi.Handle) *C.scoria_handle { return as[C.scoria_handle](unsafe.SliceData(s)) }

func tensors(s []abi.Tensor) *C.scoria_tensor { return as[C.scoria_tensor](unsafe.SliceData(s)) }

func integers(s []int) *C.int64_t { return as[C.int64_t](unsafe.SliceData(s)) }

func count[T any](s []T) C.int64_t { return C.int64_t(len(s)) }

func takeText(text **C.char, status C.int) (string, abi.Status) {
	defer C.free(unsafe.Pointer(*text))
	return C.GoString(*text), abi.Status(status)
}

// Devices calls scoria_devices. Every use of the core starts here, so this refuses a library of another version.
func Devices(c *abi.Call, withVulkan bool) (string, abi.Status) {
	if !libraryMatches() {
		copy(c.Message[:], mismatch)
		return "", abi.Unsupported
	}
	var text *C.char
	var flag C.int32_t
	if withVulkan {
		flag = 1
	}
	return takeText(&text, C.scoria_devices(record(c), flag, &text))
}

// EngineOpen calls scoria_engine_open.
func EngineOpen(c *abi.Call, device, threads int, memoryLimit int64) abi.Status {
	return abi.Status(C.scoria_engine_open(record(c), C.int32_t(device), C.int32_t(threads), C.int64_t(memoryLimit)))
}

// EngineDo calls scoria_engine_do.
func EngineDo(c *abi.Call, action abi.EngineAction, value uint64) abi.Status {
	return abi.Status(C.scoria_engine_do(record(c), C.int32_t(action), C.uint64_t(value)))
}

// EngineStats calls scoria_engine_stats.
func EngineStats(c *abi.Call, stats *abi.Stats) abi.Status {
	return abi.Status(C.scoria_engine_stats(record(c), as[C.scoria_stats](stats)))
}

// BookkeepingBytes calls scoria_bookkeeping_bytes.
func BookkeepingBytes() *atomic.Int64 { return as[atomic.Int64](C.scoria_bookkeeping_bytes()) }

// EngineSync calls scoria_engine_sync.
func EngineSync(c *abi.Call, cancel *atomic.Int32) abi.Status {
	return abi.Status(C.scoria_engine_sync(record(c), as[C.int32_t](cancel)))
}

// ProfileStop calls scoria_profile_stop.
func ProfileStop(c *abi.Call) (string, abi.Status) {
	var text *C.char
	return takeText(&text, C.scoria_profile_stop(record(c), &text))
}

// Release calls scoria_release.
func Release(released ...abi.Handle) {
	C.scoria_release(handles(released), count(released))
}

// Upload calls scoria_upload.
func Upload(c *abi.Call, dtype abi.DType, shape []int, data []byte, result *abi.Tensor) abi.Status {
	return abi.Status(C.scoria_upload(record(c), C.int32_t(dtype), integers(shape), count(shape),
		unsafe.Pointer(unsafe.SliceData(data)), count(data), as[C.scoria_tensor](result)))
}

// Download calls scoria_download.
func Download(c *abi.Call, tensor abi.Handle, data []byte) abi.Status {
	return abi.Status(C.scoria_download(record(c), C.scoria_handle(tensor), unsafe.Pointer(unsafe.SliceData(data)),
		count(data)))
}

// Describe calls scoria_describe.
func Describe(c *abi.Call, tensor abi.Handle, details *abi.Details) abi.Status {
	return abi.Status(C.scoria_describe(record(c), C.scoria_handle(tensor), as[C.scoria_details](details)))
}

// TensorDo calls scoria_tensor_do.
func TensorDo(c *abi.Call, action abi.TensorAction, tensor, other abi.Handle, result *abi.Tensor) abi.Status {
	return abi.Status(C.scoria_tensor_do(record(c), C.int32_t(action), C.scoria_handle(tensor), C.scoria_handle(other),
		as[C.scoria_tensor](result)))
}

// Apply calls scoria_apply.
func Apply(c *abi.Call, op abi.Op, inputs []abi.Handle, ints []int, reals []float64, results []abi.Tensor) abi.Status {
	return abi.Status(C.scoria_apply(record(c), C.int32_t(op), handles(inputs), count(inputs), integers(ints), count(ints),
		as[C.double](unsafe.SliceData(reals)), count(reals), tensors(results), count(results)))
}

// DrawSeed calls scoria_draw_seed.
func DrawSeed(c *abi.Call, seed uint64, result *abi.Tensor) abi.Status {
	return abi.Status(C.scoria_draw_seed(record(c), C.uint64_t(seed), as[C.scoria_tensor](result)))
}

// GradientReached calls scoria_gradient_reached.
func GradientReached(c *abi.Call, leaf abi.Handle) (reached, settled bool, status abi.Status) {
	var isReached, isSettled C.int32_t
	status = abi.Status(C.scoria_gradient_reached(record(c), C.scoria_handle(leaf), &isReached, &isSettled))
	return isReached != 0, isSettled != 0, status
}

// PullBack calls scoria_pull_back.
func PullBack(c *abi.Call, value abi.Handle, watched []abi.Handle, results []abi.Tensor) abi.Status {
	return abi.Status(C.scoria_pull_back(record(c), C.scoria_handle(value), handles(watched), count(watched),
		tensors(results)))
}

// TraceBegin calls scoria_trace_begin.
func TraceBegin(c *abi.Call, inputs []abi.Handle, keepLayouts int, standIns []abi.Tensor) abi.Status {
	return abi.Status(C.scoria_trace_begin(record(c), handles(inputs), count(inputs), C.int32_t(keepLayouts), tensors(standIns)))
}

// TraceFinish calls scoria_trace_finish.
func TraceFinish(c *abi.Call, results []abi.Handle, plan *abi.Handle, traits *int32) abi.Status {
	return abi.Status(C.scoria_trace_finish(record(c), handles(results), count(results), as[C.scoria_handle](plan),
		as[C.int32_t](traits)))
}

// LastStorage calls scoria_last_storage.
func LastStorage() uint64 { return uint64(C.scoria_last_storage()) }

// PlanRun calls scoria_plan_run.
func PlanRun(c *abi.Call, plan abi.Handle, inputs []abi.Handle, round uint64, cancel *atomic.Int32,
	results []abi.Tensor,
) (bool, abi.Status) {
	var accepted C.int32_t
	status := C.scoria_plan_run(record(c), C.scoria_handle(plan), handles(inputs), count(inputs), C.uint64_t(round),
		as[C.int32_t](cancel), tensors(results), count(results), &accepted)
	return accepted != 0, abi.Status(status)
}

// PlanTakeArena calls scoria_plan_take_arena.
func PlanTakeArena(c *abi.Call, plan, other abi.Handle) abi.Status {
	return abi.Status(C.scoria_plan_take_arena(record(c), C.scoria_handle(plan), C.scoria_handle(other)))
}

// PlanDescribe calls scoria_plan_describe.
func PlanDescribe(c *abi.Call, plan abi.Handle) (string, abi.Status) {
	var text *C.char
	return takeText(&text, C.scoria_plan_describe(record(c), C.scoria_handle(plan), &text))
}
