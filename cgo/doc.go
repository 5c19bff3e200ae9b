// Package cgo is the one package that calls Scoria's core. It takes its types from internal packages, so it is no
// public API: use oa, tenzr or mila.
package cgo

//go:generate go run ../internal/cmd/nocgo
