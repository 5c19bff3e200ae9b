package oa

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Tanh returns the hyperbolic tangent of x.
func Tanh(x *Matrix) (*Matrix, error) { return apply("oa.Tanh", abi.OpTanh, none, x) }

// Sigmoid returns 1/(1+exp(-x)).
func Sigmoid(x *Matrix) (*Matrix, error) { return apply("oa.Sigmoid", abi.OpSigmoid, none, x) }

// ReLU returns max(x, 0).
func ReLU(x *Matrix) (*Matrix, error) { return apply("oa.ReLU", abi.OpReLU, none, x) }

// LeakyReLU returns x where it is positive, and x*slope elsewhere.
func LeakyReLU(x *Matrix, slope float64) (*Matrix, error) {
	return apply("oa.LeakyReLU", abi.OpLeakyReLU, tensor.Reals(slope), x)
}

// Softplus returns log(1+exp(x)), without overflow or loss of small results.
func Softplus(x *Matrix) (*Matrix, error) { return apply("oa.Softplus", abi.OpSoftplus, none, x) }

// GELU returns x times the normal distribution function of x.
func GELU(x *Matrix) (*Matrix, error) { return apply("oa.GELU", abi.OpGELU, none, x) }

// GELUTanh returns the tanh approximation of [GELU], which GPT-2 uses.
func GELUTanh(x *Matrix) (*Matrix, error) { return apply("oa.GELUTanh", abi.OpGELUTanh, none, x) }

// SiLU returns x times its sigmoid.
func SiLU(x *Matrix) (*Matrix, error) { return apply("oa.SiLU", abi.OpSiLU, none, x) }

// SwiGLU multiplies the SiLU of the first half of the last axis by the second half.
func SwiGLU(x *Matrix) (*Matrix, error) { return apply("oa.SwiGLU", abi.OpSwiGLU, none, x) }

// Softmax normalises exp(x) along an axis; -1 is the last. A row of only -Inf gives NaN.
func Softmax(x *Matrix, dim int) (*Matrix, error) {
	return apply("oa.Softmax", abi.OpSoftmax, tensor.Ints(dim), x)
}

// LogSoftmax returns the logarithm of [Softmax], without its underflow.
func LogSoftmax(x *Matrix, dim int) (*Matrix, error) {
	return apply("oa.LogSoftmax", abi.OpLogSoftmax, tensor.Ints(dim), x)
}
