package causal

import "math/bits"

// form is the padded sizes of a batch, which has a plan of its own. The plan's one input is I32: the rows' tokens, their
// positions and their texts' lengths; the wanted rows; the spans; and a table for each pool.
type form struct {
	rows   int
	wanted int // and as many spans
	pages  int // in a span's table
}

func (f form) places() int      { return 3 * f.rows }
func (f form) spans() int       { return f.places() + f.wanted }
func (f form) table(at int) int { return f.spans() + 3*f.wanted + at*f.wanted*f.pages }

func formFor(rows, wanted, pages int) form {
	_, padded := Sizes(rows)
	if wanted > 1 {
		wanted = min(max(1<<bits.Len(uint(wanted-1)), 16), padded)
	}
	return form{padded, wanted, pages}
}

// Sizes returns the nearest numbers of rows that need no padding: 1, 2, 3, 4, 6, 8, 12 and so on.
func Sizes(rows int) (below, above int) {
	step := 1 << max(bits.Len(uint(rows))-2, 0)
	return rows / step * step, (rows + step - 1) / step * step
}
