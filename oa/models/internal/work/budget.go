// Package work bounds the time and memory that an input may cost, by counting steps.
package work

// Allocation is the price of a small object that is kept. A step is some tens of nanoseconds, or a few bytes.
const Allocation = 20

// Budget is how many steps are left. Once it is spent, results are worthless, and whoever gave it reports that.
type Budget int

// Spend takes steps, and reports whether there were that many.
func (b *Budget) Spend(steps int) bool {
	*b -= Budget(steps)
	return *b >= 0
}

// Spent reports whether more steps were wanted than there were.
func (b *Budget) Spent() bool { return *b < 0 }
