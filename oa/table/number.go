package table

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// notation is one way to write numbers.
type notation struct {
	plain, grouped *regexp.Regexp // without and with thousands marks
	toGo           *strings.Replacer
}

func newNotation(decimal, thousands string) notation {
	const sign, spaces = `^[-+−]?`, " \u202F\u2009'’"
	replacements := []string{decimal, ".", "−", "-"}
	for _, mark := range thousands + spaces {
		replacements = append(replacements, string(mark), "")
	}
	point := "[" + decimal + "]"
	return notation{
		regexp.MustCompile(sign + `(\d+` + point + `?\d*|` + point + `\d+)([eE][-+]?\d+)?$`),
		regexp.MustCompile(sign + `[1-9]\d{0,2}(([` + thousands + `]\d{3})+|([` + spaces + `]\d{3})+)(` + point + `\d+)?$`),
		strings.NewReplacer(replacements...),
	}
}

var withPoint, withComma = newNotation(".", ","), newNotation(",", ".")

func (n notation) fits(cell string) bool {
	return n.plain.MatchString(cell) || n.grouped.MatchString(cell)
}

// value returns +Inf for what is not a number, or is too large.
func (n notation) value(cell string) float64 {
	if !n.fits(cell) {
		return math.Inf(1)
	}
	value, _ := strconv.ParseFloat(n.toGo.Replace(cell), 64)
	return value
}

func isNumber(cell string) bool { return withPoint.fits(cell) || withComma.fits(cell) }

// sizeOf returns the value of a number, and +Inf for anything else. It takes a lone mark for decimal.
func sizeOf(cell string) float64 {
	if withPoint.fits(cell) && !withComma.plain.MatchString(cell) {
		return withPoint.value(cell)
	}
	return withComma.value(cell)
}

// marks is how a file writes its numbers. 1,234 is read only where the file or the options show what its mark means.
type marks struct {
	decimal   rune // 0 if the file does not say
	thousands bool // the other mark sets off thousands
}

// findMarks goes by the numbers that can be read in only one way.
func findMarks(rows []row, separator rune) (m marks) {
	for _, r := range rows {
		for _, cell := range r.cells {
			if m.decimal == 0 && strings.ContainsAny(cell, ".,") && withPoint.fits(cell) != withComma.fits(cell) {
				if m.decimal = ','; withPoint.fits(cell) {
					m.decimal = '.'
				}
			}
			if m.decimal != 0 && strings.ContainsRune(cell, m.other()) && m.notation().fits(cell) && !(marks{decimal: m.other()}).notation().fits(cell) {
				return marks{m.decimal, true}
			}
		}
	}
	// Spreadsheets that write a decimal comma do not also separate by commas.
	if m.decimal == 0 && separator == ',' {
		m.decimal = '.'
	}
	return m
}

func (m marks) other() rune { return '.' + ',' - m.decimal }

func (m marks) notation() notation {
	if m.decimal == ',' {
		return withComma
	}
	return withPoint
}

func (m marks) parse(cell string) (float32, error) {
	value := float32(m.notation().value(cell))
	switch {
	case math.IsInf(float64(value), 0) && (m.notation().fits(cell) || !isNumber(cell)):
		return 0, fmt.Errorf("%.40q is not a plain number that F32 can hold", cell)
	case math.IsInf(float64(value), 0):
		return 0, fmt.Errorf("%.40q does not fit the decimal mark %q: write all numbers alike, or set Options.Decimal", cell, m.decimal)
	case m.decimal == 0 && strings.ContainsAny(cell, ".,") || m.decimal != 0 && !m.thousands && strings.ContainsRune(cell, m.other()):
		return 0, fmt.Errorf("the mark in %q may be decimal or set off thousands: set Options.Decimal", cell)
	}
	return value, nil
}
