package table

import (
	"cmp"
	"fmt"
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
		return 2*r.filled() > width && r.filled() <= width && len(r.cells) >= width && !(r.prose && len(r.cells) != cells) && !sentence
	})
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
	first, width := len(rows[0].cells), 0
	for _, r := range rows {
		first = min(first, slices.IndexFunc(r.cells, func(cell string) bool { return cell != "" }))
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

// verdict is what a table's first row is.
type verdict int

const (
	isData verdict = iota
	isUnclear
	isLikelyHeader // text above text
	isHeader
)

// judgeFirstRow compares each cell of the first row with its column.
func judgeFirstRow(rows []row) verdict {
	var numbered []int // the columns that start with a number
	var names, values, gaps, repeats int
	for i, cell := range rows[0].cells {
		below := columnOf(rows[1:min(len(rows), sampleRows)], i)
		switch {
		case isNumber(cell):
			numbered = append(numbered, i)
		case isMissing(cell):
			// pandas gives its index no name.
			if mostly(below, looksLikeValue) && (i > 0 || cell != "") {
				gaps++
			}
		case mostly(below, isNumber), mostly(below, looksLikeValue) && !looksLikeValue(cell):
			names++
		case mostly(below, looksLikeValue):
			values++
		case slices.Contains(below, cell):
			repeats++
		}
	}
	switch {
	case len(numbered) > 0:
		if series := judgeSeries(rows, numbered); series != isData || names == 0 && rows[0].cells[0] != "" {
			return series
		}
		return isUnclear
	case names > 0:
		return isHeader
	case values > 0:
		return isData
	case gaps > 0 || repeats > 0:
		return isUnclear
	}
	return isLikelyHeader
}

// judgeSeries tells numbers that name columns, such as years or pandas' 0, 1, 2, from a row of data.
func judgeSeries(rows []row, columns []int) verdict {
	var first, below []string
	for _, i := range columns {
		first, below = append(first, rows[0].cells[i]), append(below, columnOf(rows[1:min(len(rows), sampleRows)], i)...)
	}
	step := stepOf(first)
	yearly := step == 1 || step == -1 || step != 0 && len(first) > 2
	switch years := all(first, isYear) && !all(below, isYear); {
	case years && yearly && !slices.ContainsFunc(below, isYear):
		return isHeader
	case years && (yearly || !slices.ContainsFunc(below, isYear)),
		step == 1 && first[0] == "0" && len(first) > 2,
		step != 0 && (len(first) > 2 || first[0] == "0") && all(first, isWhole) && !mostly(below, isWhole) && len(below) > 0:
		return isUnclear
	}
	return isData
}

// stepOf returns the difference between evenly spaced numbers, or 0.
func stepOf(cells []string) (step float64) {
	for i := 1; i < len(cells); i++ {
		next := sizeOf(cells[i]) - sizeOf(cells[i-1])
		if step = cmp.Or(step, next); next != step || next == 0 {
			return 0
		}
	}
	return step
}

// columnOf returns the cells of a column that hold something.
func columnOf(rows []row, i int) (cells []string) {
	for _, r := range rows {
		if i < len(r.cells) && !isMissing(r.cells[i]) {
			cells = append(cells, r.cells[i])
		}
	}
	return cells
}

func mostly(cells []string, is func(string) bool) bool { return 2*count(cells, is) > len(cells) }
func all(cells []string, is func(string) bool) bool    { return count(cells, is) == len(cells) }

func count(cells []string, is func(string) bool) (n int) {
	for _, cell := range cells {
		if is(cell) {
			n++
		}
	}
	return n
}

func isWhole(cell string) bool { return strings.Trim(cell, "0123456789") == "" }
func isYear(cell string) bool {
	return len(cell) == 4 && isWhole(cell) && cell >= "1700" && cell <= "2200"
}

// looksLikeValue includes dates, prices and numbers with units.
func looksLikeValue(cell string) bool {
	at := strings.IndexFunc(cell, func(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) })
	return at >= 0 && isWhole(cell[at:at+1])
}

func isMissing(cell string) bool {
	return slices.Contains([]string{"", "-", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None", "inf", "-inf", "Inf", "-Inf"}, cell)
}
