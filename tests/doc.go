// Package tests checks package oa and the core beneath it, on both back ends, against plain Go and gonum in float64.
//
// A new op needs a row in one of the table_*_test.go files. That row tests its values in each float dtype, on views,
// on empty tensors and in a plan, and its first and second derivatives.
package tests
