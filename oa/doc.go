// Package oa is Scoria's main API: tensors on a CPU or a Vulkan GPU, with gradients and fused, replayable plans.
//
// # Errors
//
// A function returns an error. Its chaining method returns a [Matrix] that may carry one instead, and an op given such
// a matrix passes the first error on. So a model is written without checks, and [Matrix.Err] or the first read reports
// what went wrong and where. [Chain] turns a function's results into such a matrix. No call panics.
//
// # Aliasing
//
// Views share storage, and a write through one shows in all. [Reshape] gives a view where the strides allow it.
// [Narrow], [Split] and the methods View, Permute, Squeeze, Unsqueeze and Detach always do. Every other result is new
// storage. A write may overlap its own source: it acts as if the source had been read first.
//
// # Memory
//
// The collector frees a matrix that is never closed. [Scope] and [Capture] free memory at once, which is faster.
//
// Everything is safe for concurrent use.
//
// # Arguments
//
// Ops take views of any strides, and every float dtype but F64 on Vulkan. Indices and labels may have any integer dtype.
// Scalars are rounded to the type in which the op computes. Kinks follow PyTorch: Abs and ReLU have slope 0 at 0, a clamp
// passes the gradient at its bound, and Max shares it among ties.
package oa
