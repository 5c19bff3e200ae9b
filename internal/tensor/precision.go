package tensor

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
)

// Rounding runs f with matrix products that round their factors to BF16, or that do not.
func Rounding(on bool, f func() error) (err error) {
	within(func(s *state) {
		s.rounding = on
		err = f()
	})
	return err
}

var loneFlags = [2][]int{{0}, {1}}

// withPrecision ends the integers of a matrix product with whether it rounds its factors.
func (s *state) withPrecision(op abi.Op, ints []int) []int {
	switch op {
	case abi.OpMatMulNT, abi.OpMatMul, abi.OpLinear, abi.OpGroupedMatMulNT:
		return loneFlags[Flag(s.rounding)]
	case abi.OpMatMulNTEpilogue, abi.OpDotGeneral:
		return append(slices.Clip(ints), Flag(s.rounding))
	default:
		return ints
	}
}
