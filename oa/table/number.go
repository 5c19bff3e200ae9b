package table

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

var (
	number = regexp.MustCompile(`^[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$`)
	// grouped matches a number whose one mark may be decimal, or may set off the thousands.
	grouped = regexp.MustCompile(`^[-+−]?[1-9]\d{0,2}[.,]\d{3}$`)
	plain   = strings.NewReplacer(",", ".", "−", "-")
)

// findDecimal returns the mark of the first number that shows it, or 0.
func findDecimal(rows []row, separator rune) rune {
	for _, r := range rows {
		for _, cell := range r.cells {
			if at := strings.IndexAny(cell, ".,"); at >= 0 && number.MatchString(cell) && !grouped.MatchString(cell) {
				return rune(cell[at])
			}
		}
	}
	// Spreadsheets that write a decimal comma do not also separate by commas.
	if separator == ',' {
		return '.'
	}
	return 0
}

// sizeOf returns the value of a number, and +Inf for anything else.
func sizeOf(cell string) float64 {
	if !number.MatchString(cell) {
		return math.Inf(1)
	}
	value, _ := strconv.ParseFloat(plain.Replace(cell), 64) // too large a number comes back infinite
	return value
}

func parseNumber(cell string, decimal rune) (float32, error) {
	value, at := float32(sizeOf(cell)), strings.IndexAny(cell, ".,")
	switch {
	case math.IsInf(float64(value), 0):
		return 0, fmt.Errorf("%.40q is not a plain number that F32 can hold", cell)
	case at >= 0 && decimal == 0:
		return 0, fmt.Errorf("the mark in %q may be decimal or set off thousands: set Options.Decimal", cell)
	case at >= 0 && rune(cell[at]) != decimal:
		return 0, fmt.Errorf("%.40q does not fit the decimal mark %q: write numbers without thousands marks, or set Options.Decimal", cell, decimal)
	}
	return value, nil
}
