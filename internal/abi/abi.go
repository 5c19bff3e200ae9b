// Package abi holds the plain types that cross the C boundary. Its numbers match native/include and native/base.
package abi

import "strconv"

//go:generate go run ../cmd/generate

// MaxRank is the most axes that a tensor may have.
const MaxRank = 8

// Handle names an object of the core. Zero names none.
type Handle uint64

// Op is an op's place in the core's list.
type Op int32

// DType is an element type.
type DType uint8

// Size returns the bytes in one element, or 0 for an unknown type.
func (d DType) Size() int {
	if int(d) >= len(dtypes) {
		return 0
	}
	return dtypes[d].size
}

func (d DType) String() string {
	if int(d) >= len(dtypes) {
		return "DType(" + strconv.Itoa(int(d)) + ")"
	}
	return dtypes[d].name
}

// Combiner says how a reduction or a scatter joins two values.
type Combiner int

// The combiners.
const (
	Add Combiner = iota
	Mul
	Max
	Min
	Set
)

// Call has the layout of scoria_call.
type Call struct {
	Engine    Handle
	Trace     Handle
	NoGrad    int32
	Started   int32
	LiveBytes int64
	Paused    uint64
	Function  uint64
	Message   [400]byte
}

// Tensor has the layout of scoria_tensor.
type Tensor struct {
	Handle Handle
	Shape  [MaxRank]int32
	Rank   int32
	DType  int32
}

// Details has the layout of scoria_details.
type Details struct {
	Strides      [MaxRank]int
	ByteOffset   int
	Storage      uint64
	Version      uint64
	RequiresGrad int32
	IsLeaf       int32
	IsDense      int32
	Accumulator  int32
	Producer     [32]byte
	Format       int
}

// Values of Details.Accumulator.
const (
	NoAccumulator     = 0
	TracedAccumulator = 2
)

// The bits of scoria_trace_trait.
const (
	NeedsLayouts = 1 << iota
	NeedsCalls
)

// Stats has the layout of scoria_stats.
type Stats struct {
	LiveBytes, PeakBytes, CachedBytes, Dispatches, Submits, HostWaits int64
	RNGState                                                          uint64
}

// EngineAction is a scoria_engine_action.
type EngineAction int32

// The engine actions.
const (
	CloseEngine EngineAction = iota
	FlushEngine
	SeedEngine
	ProfileEngine
	LimitCache
	ReleaseCache
	InjectFaults
	SteadyTrace
	PinTrace
)

// TensorAction is a scoria_tensor_action.
type TensorAction int32

// The tensor actions.
const (
	Track TensorAction = iota
	Untrack
	Cut
	GetGradient
	NeedGradient
	ZeroGradient
	AddGradient
	Backward
	Watch
	Keep
	MarkWritten
	Alias
)

// Rule is what an index must keep to. See native/runtime/fault.h.
type Rule int

// A negative label or row stands for none. No other index may be negative.
const (
	LabelRule Rule = 1 + iota
	TokenRule
	IndexRule
	RowRule
)
