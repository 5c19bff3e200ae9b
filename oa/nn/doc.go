// Package nn holds layers, and saves and loads models that are made of them.
//
// A layer is a struct of F32 matrices and a Forward method. Like oa's chaining methods, Forward returns a matrix that
// carries the first error. Weights are drawn with the engine's seed sequence, require gradients, and outlive any
// oa.Scope. Losses are functions of package oa, such as CrossEntropy and MSELoss.
//
// A model has no training mode to switch. Inside oa.NoGrad it is being evaluated: [Dropout] does nothing, and
// [BatchNorm] uses its running statistics. A captured plan has a trace for each mode.
package nn
