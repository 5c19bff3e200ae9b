package oa

import "github.com/scoria-ml/scoria/internal/abi"

// MatMulNT multiplies a [M, K] by the transpose of b [N, K]. Like the other products, it treats integers as [Sum] does.
func MatMulNT(a, b *Matrix) (*Matrix, error) {
	return applyTotalling("oa.MatMulNT", abi.OpMatMulNT, none, a, b)
}

// MatMul multiplies a [..., M, K] by b [..., K, N]. The leading axes broadcast.
func MatMul(a, b *Matrix) (*Matrix, error) {
	return applyTotalling("oa.MatMul", abi.OpMatMul, none, a, b)
}

// Linear multiplies x [..., K] by the transpose of a weight [N, K], and adds a bias [N] unless that is nil.
// With an F32 x, the weight and the bias may be F16 or BF16.
func Linear(x, weight, bias *Matrix) (*Matrix, error) {
	return applyTotalling("oa.Linear", abi.OpLinear, none, present([]*Matrix{x, weight}, bias)...)
}
