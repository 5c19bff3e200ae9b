package table

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// row is a record that is not blank.
type row struct {
	line, lastLine int
	cells          []string
	prose          bool // it has commas, each with a space after it
}

// filled counts the cells up to the last that is not empty.
func (r row) filled() int {
	n := len(r.cells)
	for n > 0 && r.cells[n-1] == "" {
		n--
	}
	return n
}

// noSeparator leaves each line whole.
const noSeparator = '\n'

// splitter cuts text, each of whose lines ends with LF, into cells. Package csv either refuses 15" screen, or lets a
// quote that is never closed swallow the rows after it.
type splitter struct {
	text      string // what is left
	line      int
	separator rune
}

// split returns up to that many rows, and those before an error.
func (s splitter) split(most int) (rows []row, err error) {
	for s.text != "" && len(rows) < most {
		r := row{line: s.line, prose: s.separator == ','}
		// In a table of one column, this is how an empty cell is written.
		emptyCell := strings.HasPrefix(s.text, "\"\"\n")
		for ended := false; !ended; {
			r.prose = r.prose && (len(r.cells) == 0 || s.text[0] == ' ')
			cell, err := s.cell()
			if err != nil {
				return rows, err
			}
			r.cells, ended = append(r.cells, strings.TrimFunc(cell, isBlank)), s.text[0] == '\n'
			if s.text = s.text[1:]; !ended {
				s.text = s.text[len(string(s.separator))-1:]
			}
		}
		r.lastLine, r.prose = s.line, r.prose && len(r.cells) > 1
		if s.line++; r.filled() > 0 || emptyCell {
			rows = append(rows, r)
		}
	}
	return rows, nil
}

// isBlank includes the invisible characters that come with text copied from a page.
func isBlank(c rune) bool { return unicode.IsSpace(c) || c == '\u200B' || c == '\uFEFF' }

func (s *splitter) endsCell(c rune) bool { return c == s.separator || c == '\n' }
func (s *splitter) pads(c rune) bool     { return isBlank(c) && !s.endsCell(c) }

// cell reads up to the next separator or line end outside quotes. A quote counts only if it encloses the whole cell.
func (s *splitter) cell() (string, error) {
	s.text = strings.TrimLeftFunc(s.text, func(c rune) bool { return c == ' ' || s.pads(c) })
	plainEnd := strings.IndexFunc(s.text, s.endsCell)
	if s.text[0] == '"' {
		end := closingQuote(s.text)
		if end < 0 {
			return "", fmt.Errorf("line %d has a quote that is never closed", s.line)
		}
		quoted, rest := s.text[1:end], strings.TrimLeftFunc(s.text[end+1:], s.pads)
		if strings.IndexFunc(rest, s.endsCell) == 0 {
			s.text, s.line = rest, s.line+strings.Count(quoted, "\n")
			return strings.ReplaceAll(quoted, `""`, `"`), nil
		}
		if end > plainEnd {
			return "", fmt.Errorf(`line %d has a quoted cell that goes on after its closing quote: write a quote inside it as ""`, s.line)
		}
	}
	cell := s.text[:plainEnd]
	s.text = s.text[plainEnd:]
	return cell, nil
}

func closingQuote(text string) int {
	for at := 1; at < len(text); at++ {
		if text[at] == '"' {
			if text[at+1] != '"' {
				return at
			}
			at++
		}
	}
	return -1
}

// sampleRows is how many rows show a file's layout.
const sampleRows = 50

// findSeparator returns the one that cuts the most of the first rows, and of those the one that leaves the most of their
// numbers whole. A comma loses a tie, since it may be decimal.
func findSeparator(s splitter, decimal rune) rune {
	best, most := ',', []int{0, 0}
	for _, s.separator = range "\t;|," {
		rows, _ := s.split(sampleRows)
		if first := slices.IndexFunc(rows, func(r row) bool { return len(r.cells) > 1 && !r.prose }); first > 0 {
			rows = rows[first:] // a title's commas do not count
		}
		score := []int{0, 0}
		for _, r := range rows {
			if len(r.cells) > 1 {
				score[0]++
				score[1] += len(strings.Join(slices.DeleteFunc(r.cells, func(cell string) bool { return !isNumber(cell) }), ""))
			}
		}
		if slices.Compare(score, most) > 0 {
			best, most = s.separator, score
		}
	}
	if s.separator = noSeparator; best == ',' && decimal != '.' && isOneColumn(s, decimal) {
		return noSeparator
	}
	return best
}

// isOneColumn reports whether every comma lies within a number, under a name that has none or with the comma stated to
// be decimal.
func isOneColumn(s splitter, decimal rune) bool {
	rows, _ := s.split(sampleRows)
	if len(rows) == 0 || decimal != ',' && strings.Contains(rows[0].cells[0], ",") {
		return false
	}
	for line := range strings.Lines(s.text) {
		if strings.Contains(line, ",") && !withComma.fits(strings.TrimFunc(line, isBlank)) {
			return false
		}
	}
	return strings.Contains(s.text, ",")
}
