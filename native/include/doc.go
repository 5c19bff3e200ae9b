// Package include holds the core's C headers, for package cgo and for `go mod vendor` to copy. It is no public API.
package include

import "embed"

// Headers is what a library must have been built from to match this version of the Go code.
//
//go:embed *.h
var Headers embed.FS
