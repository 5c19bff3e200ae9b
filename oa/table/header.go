package table

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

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
	case years && (yearly || !mostly(below, isYear)),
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
