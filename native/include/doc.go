// Package include holds the core's C headers. It is a Go package only so that `go mod vendor` copies them.
package include
