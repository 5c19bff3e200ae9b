package abi

import (
	"bytes"
	"context"
	"errors"
)

// The kinds of error. Package oa exports them.
var (
	ErrShape          = errors.New("wrong shape")
	ErrDType          = errors.New("wrong dtype")
	ErrArgument       = errors.New("invalid argument")
	ErrEngineMismatch = errors.New("different engines")
	ErrClosed         = errors.New("closed")
	ErrOutOfMemory    = errors.New("out of memory")
	ErrUnsupported    = errors.New("unsupported")
	ErrNoDevice       = errors.New("no such device")
	ErrDeviceLost     = errors.New("device lost")
	errInternal       = errors.New("internal error")
)

// Status is the result of a call into the core. Zero is success.
type Status int32

// The statuses that callers act on.
const (
	OK          Status = 0
	OutOfMemory Status = 6
	Unsupported Status = 7
	DeviceLost  Status = 9
	Canceled    Status = 10
)

// Kind returns the error that a failing status stands for.
func (s Status) Kind() error {
	kinds := [...]error{
		nil, ErrShape, ErrDType, ErrArgument, ErrEngineMismatch, ErrClosed, ErrOutOfMemory, ErrUnsupported,
		ErrNoDevice, ErrDeviceLost, context.Canceled,
	}
	if int(s) >= len(kinds) {
		return errInternal
	}
	return kinds[s]
}

// Text returns the C string in a buffer.
func Text(buffer []byte) string {
	text, _, _ := bytes.Cut(buffer, []byte{0})
	return string(text)
}
