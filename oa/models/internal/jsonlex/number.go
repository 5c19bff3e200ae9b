package jsonlex

import (
	"errors"
	"math"
	"math/big"

	"github.com/scoria-ml/scoria/oa/models/internal/grammar"
)

// Bound is one end of a range. Without a Value there is none.
type Bound struct {
	Value     *big.Rat
	Exclusive bool
}

// Numbers says which are allowed.
type Numbers struct {
	Low, High Bound
	Integer   bool
	// Multiple divides them all, unless it is nil. Its denominator is a power of two.
	Multiple *big.Rat
}

// A run of digits ends even where the schema sets no limit.
const (
	usualPlaces = 17
	mostPlaces  = 1100 // enough for any float64
)

var (
	usualReach   = big.NewInt(math.MaxInt64)
	boundedReach = power(21)
	exactReach   = power(15) // float64 divides integers exactly up to here

	minus = grammar.Literal("-")
	// Two digits keep a number finite, and other than zero, in float64.
	exponentDigits = grammar.Repeat(grammar.Literals("0", "1", "2", "3", "4", "5", "6", "7", "8", "9"), 1, 2)
	growing        = grammar.Sequence(grammar.Literals("e", "E", "e+", "E+"), exponentDigits)
	shrinking      = grammar.Sequence(grammar.Literals("e-", "E-"), exponentDigits)
)

// ErrMultiples is the error of a range whose multiples cannot be followed.
var ErrMultiples = errors.New("its multiples here have more than 15 digits")

func power(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// Rule matches the numbers, whether they are read exactly or as float64. An integer has no fraction or exponent.
func (n Numbers) Rule() (*grammar.Rule, error) {
	positive, err := n.magnitudes(false)
	if err != nil {
		return nil, err
	}
	n.Low, n.High = n.High.negated(), n.Low.negated()
	negative, err := n.magnitudes(true)
	if err != nil {
		return nil, err
	}
	return grammar.Choice(positive, grammar.Sequence(minus, negative)), nil
}

func (b Bound) negated() Bound {
	if b.Value != nil {
		b.Value = new(big.Rat).Neg(b.Value)
	}
	return b
}

// magnitudes matches the numbers that have no sign.
func (n Numbers) magnitudes(withoutZero bool) (*grammar.Rule, error) {
	fromZero := n.Low.Value == nil || n.Low.Value.Sign() <= 0
	if n.Low.Value == nil || n.Low.Value.Sign() < 0 || n.Low.Value.Sign() == 0 && withoutZero {
		n.Low = Bound{new(big.Rat), withoutZero}
	}
	if n.Multiple != nil {
		return n.multiples()
	}
	places := 0
	if !n.Integer {
		if n.Low = n.Low.inFloats(); n.High.Value != nil {
			n.High = n.High.negated().inFloats().negated()
		}
		places = usualPlaces
	}
	low, high := n.scaled(places)
	// A narrow range, or one close to zero, gets the places that it needs.
	for !n.Integer && high != nil && n.Low.Value.Cmp(n.High.Value) <= 0 && n.High.Value.Sign() > 0 && places < mostPlaces &&
		(low.Cmp(high) > 0 || high.BitLen() < 24) {
		places += 8
		low, high = n.scaled(places)
	}
	reach := boundedReach
	if high == nil {
		reach = usualReach
	}
	reach = new(big.Int).Mul(reach, power(places))
	if tenfold := new(big.Int).Mul(low, big.NewInt(10)); tenfold.Cmp(reach) > 0 {
		reach = tenfold
	}
	if high == nil || high.Cmp(reach) > 0 {
		high = reach
	}
	if low.Cmp(high) > 0 {
		return grammar.Choice(), nil
	}
	exponents := []*grammar.Rule{grammar.Sequence()}
	if !n.Integer && fromZero {
		exponents = append(exponents, shrinking)
	}
	if !n.Integer && n.High.Value == nil && low.BitLen() < 600 {
		exponents = append(exponents, growing)
	}
	return grammar.Sequence(grammar.Lexeme(newDecimals(low, high, places)), grammar.Choice(exponents...)), nil
}

// inFloats raises a lower bound until no number that meets it is rounded to a float64 that does not.
func (b Bound) inFloats() Bound {
	nearest, _ := b.Value.Float64()
	rounded, above := new(big.Rat).SetFloat64(nearest), new(big.Rat).SetFloat64(math.Nextafter(nearest, math.Inf(1)))
	// Readers round a bound with a fraction as they do the number, but may keep an integer exact.
	if rounded != nil && above != nil && (b.Exclusive || b.Value.IsInt() && rounded.Cmp(b.Value) < 0) {
		return Bound{Value: above}
	}
	return b
}

// scaled returns the first and last number with that many decimal places, as integers. The last is nil if there is none.
func (n Numbers) scaled(places int) (low, high *big.Int) {
	floor := func(b Bound) *big.Int {
		whole, rest := new(big.Int).DivMod(new(big.Int).Mul(b.Value.Num(), power(places)), b.Value.Denom(), new(big.Int))
		if b.Exclusive && rest.Sign() == 0 {
			whole.Sub(whole, big.NewInt(1))
		}
		return whole
	}
	if low = floor(n.Low.negated()); n.High.Value != nil {
		high = floor(n.High)
	}
	return low.Neg(low), high
}

func (n Numbers) multiples() (*grammar.Rule, error) {
	places := n.Multiple.Denom().BitLen() - 1
	if n.Integer {
		n.Multiple, places = new(big.Rat).SetInt(n.Multiple.Num()), 0
	}
	step := new(big.Int).Mul(n.Multiple.Num(), power(places))
	step.Div(step, n.Multiple.Denom())
	low, high := n.scaled(places)
	low.Neg(low).Div(low, step).Mul(low, step).Neg(low) // the first multiple
	switch {
	case high != nil && low.Cmp(high) > 0:
		return grammar.Choice(), nil
	case low.Cmp(exactReach) >= 0 || step.Cmp(exactReach) >= 0 || places >= 15:
		return nil, ErrMultiples
	case high == nil || high.Cmp(exactReach) >= 0:
		high = new(big.Int).Sub(exactReach, big.NewInt(1))
	}
	return grammar.Lexeme(&multiples{low.Int64(), high.Int64(), step.Int64(), power(places).Int64()}), nil
}
