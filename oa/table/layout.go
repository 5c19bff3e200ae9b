package table

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// dropTitles returns the rows from the table's first on. A line goes only if the file shows that it is no row of the
// table: a header follows it, or it does not fit and an empty line sets it off.
func dropTitles(rows []row, header *bool) []row {
	sample := rows[:min(len(rows), sampleRows)]
	cells, width := shapeOf(sample)
	bodyIsProse := sample[len(sample)-1].prose
	start := slices.IndexFunc(sample, func(r row) bool {
		// A header may be typed with spaces too, so a sentence as wide as the table needs a date or the like.
		sentence := r.prose && !bodyIsProse && strings.ContainsFunc(strings.Join(r.cells, ""), unicode.IsDigit)
		return 2*r.filled() > width && r.filled() <= width && len(r.cells) >= width && (!r.prose || len(r.cells) == cells) && !sentence
	})
	if cells == 1 {
		start = slices.IndexFunc(sample, func(r row) bool { return isNumber(r.cells[0]) }) - 1
	}
	if start <= 0 || start+1 == len(sample) {
		return rows
	}
	above, table := sample[:start], sample[start:]
	misfit := !slices.ContainsFunc(above, func(r row) bool { return len(r.cells) >= width && r.filled() <= width })
	setOff := table[0].line > above[start-1].lastLine+1 && table[1].line == table[0].lastLine+1
	verdict := judgeFirstRow(table)
	if header != nil && !*header {
		verdict = isData
	}
	switch {
	case cells == 1: // the header may be the first line, with words among the numbers
		if verdict == isHeader && (setOff || strings.HasPrefix(above[start-1].cells[0], "#")) {
			return rows[start:]
		}
	case verdict == isHeader,
		verdict == isLikelyHeader && (setOff || misfit && !table[0].prose),
		misfit && setOff:
		return rows[start:]
	}
	return rows
}

// shapeOf returns the commonest number of cells, and how many of those the table uses. Later rows win a tie.
func shapeOf(rows []row) (cells, width int) {
	counts := map[int]int{}
	for _, r := range rows {
		if counts[len(r.cells)]++; counts[len(r.cells)] >= counts[cells] {
			cells = len(r.cells)
		}
	}
	for _, r := range rows {
		if len(r.cells) == cells {
			width = max(width, r.filled())
		}
	}
	return cells, width
}

// trimColumns drops the empty columns at either side, and checks that a rectangle is left. It returns the number
// dropped at the left.
func trimColumns(rows []row) (int, error) {
	first, width := len(rows[0].cells), 1
	for _, r := range rows {
		first = min(first, max(slices.IndexFunc(r.cells, func(cell string) bool { return cell != "" }), 0))
		width = max(width, min(r.filled(), len(rows[0].cells)))
	}
	for i, r := range rows {
		if len(r.cells) < width || r.filled() > width {
			advice := ""
			if i == 1 {
				advice = ": if that is a title, set Options.SkipLines"
			}
			return 0, fmt.Errorf("line %d has %d cells, but line %d has %d%s", r.line, len(r.cells), rows[0].line, width, advice)
		}
		rows[i].cells = r.cells[first:width]
	}
	return first, nil
}

var totalLabel = regexp.MustCompile(`(?i)^(grand )?(total[es]?|sum|summe|gesamt)\b`)

// dropTotals drops the last row if the option says so. Without it, a row that is labelled and adds up is an error.
func (t *Table) dropTotals(totals *bool) error {
	above, last := t.rows[:len(t.rows)-1], t.rows[len(t.rows)-1]
	if totals != nil && *totals {
		if t.rows = above; len(above) == 0 {
			return fmt.Errorf("there are no rows above the totals in line %d", last.line)
		}
	}
	if totals != nil || len(above) < 2 || !slices.ContainsFunc(last.cells, totalLabel.MatchString) {
		return nil
	}
	value := t.marks.notation().value
	for i, cell := range last.cells {
		var sum float64
		for _, r := range above {
			if isNumber(r.cells[i]) {
				sum += value(r.cells[i])
			}
		}
		if sum != 0 && math.Abs(sum-value(cell)) <= 1e-3*math.Abs(sum) { // the cells may be rounded
			return fmt.Errorf("line %d seems to hold the totals of the rows above: set Options.Totals", last.line)
		}
	}
	return nil
}
