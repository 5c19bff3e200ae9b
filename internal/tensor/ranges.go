package tensor

import (
	"math"
	"math/bits"

	"github.com/scoria-ml/scoria/internal/abi"
)

// Checked returns indices that are an error if one breaks the rule for that extent. The CPU finds that at once, or at the
// end of a plan's run, and another device at the first read of anything that was computed from them.
func Checked(name string, indices *Tensor, rule abi.Rule, extent int) (*Tensor, error) {
	return Apply(name, abi.OpCheckIndices, Ints(int(rule), extent), indices)
}

// SafeScale returns a power of two for each line along the axes, by which its values can be squared and summed without
// overflow, and without underflow too if it grows. It is 1 for ordinary values.
func SafeScale(name string, x *Tensor, axes []int, grows bool) (*Tensor, error) {
	return Apply(name, abi.OpSafeScale, Lists(axes).And(Flag(grows)), x)
}

// Headroom returns a power of two by which so many terms cannot overflow their sum. It changes none of their digits.
func Headroom(terms int) float64 { return math.Ldexp(1, -bits.Len(uint(max(terms, 1)-1))) }
