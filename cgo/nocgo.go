//go:build !cgo

package cgo

// A program built without cgo could never open an engine, so its build stops here, and the compiler quotes the advice.
var _ = "Scoria needs Linux and cgo: install gcc and set CGO_ENABLED=1. To cross-compile, also set CC to a C compiler for the target." + 0
