package oa

import "github.com/scoria-ml/scoria/internal/abi"

// The kinds of error, for [errors.Is].
var (
	// ErrShape means that extents or ranks do not fit.
	ErrShape = abi.ErrShape
	// ErrDType means that dtypes differ, or that the op has no meaning for one.
	ErrDType = abi.ErrDType
	// ErrArgument means that an argument is nil, out of range or meaningless.
	ErrArgument = abi.ErrArgument
	// ErrEngineMismatch means that tensors belong to different engines.
	ErrEngineMismatch = abi.ErrEngineMismatch
	// ErrClosed means that a tensor, plan or engine was closed.
	ErrClosed = abi.ErrClosed
	// ErrOutOfMemory means that the device or the memory limit has no room. The engine goes on working.
	ErrOutOfMemory = abi.ErrOutOfMemory
	// ErrUnsupported means that the device or this build cannot do it, as with F64 on Vulkan.
	ErrUnsupported = abi.ErrUnsupported
	// ErrNoDevice means that the device asked for is absent or unusable.
	ErrNoDevice = abi.ErrNoDevice
	// ErrDeviceLost means that the device has failed for good. A new engine may work.
	ErrDeviceLost = abi.ErrDeviceLost
)
