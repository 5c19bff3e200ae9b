// Package nn holds layers, and saves and loads models that are made of them.
//
// A layer is a struct of F32 matrices and a Forward method. Like oa's chaining methods, Forward returns a matrix that
// carries the first error. Weights are drawn with the engine's seed sequence, require gradients, and outlive any
// oa.Scope. Losses are functions of package oa, such as CrossEntropy and MSELoss.
//
// Inside oa.NoGrad, and on goroutines that were started there, a model is being evaluated: [Dropout] does nothing, and
// [BatchNorm] uses its running statistics. [Train] and [Eval] set the mode outright. A captured plan follows both.
package nn
