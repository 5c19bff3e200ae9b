package table

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/scoria-ml/scoria/internal/textfile"
	"github.com/scoria-ml/scoria/oa"
)

// Options settle what [ReadCSV] would otherwise find out from the file.
type Options struct {
	Separator rune  // between cells
	Decimal   rune  // '.' or ','
	Header    *bool // whether the first row names the columns, as in new(true)
}

// ReadCSV reads a file in which every row has the same number of cells. It drops the spaces around each cell, and
// puts text into Unicode's form NFC, so that an accent has one spelling.
func ReadCSV(path string, options Options) (*Table, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("table.ReadCSV: %w", err)
	}
	defer file.Close()
	t := &Table{path: path}
	if err := t.read(file, options); err != nil {
		return nil, fmt.Errorf("table.ReadCSV: %s: %w: %w", path, oa.ErrArgument, err)
	}
	return t, nil
}

func (t *Table) read(file io.Reader, options Options) (err error) {
	if !slices.Contains([]rune{0, '.', ','}, options.Decimal) {
		return fmt.Errorf("the decimal mark must be '.' or ',', got %q", options.Decimal)
	}
	var text strings.Builder
	for line, err := range textfile.Lines(file) {
		if err != nil {
			return err
		}
		text.WriteString(norm.NFC.String(line) + "\n")
	}
	separator := cmp.Or(options.Separator, findSeparator(text.String()))
	if t.rows, err = split(text.String(), separator, math.MaxInt); err != nil {
		return err
	}
	if t.rows, err = trim(t.rows); err != nil {
		return err
	}
	if options.Header == nil {
		if options.Header, err = findHeader(t.rows); err != nil {
			return err
		}
	}
	t.columns = make([]string, len(t.rows[0].cells))
	if *options.Header {
		t.columns, t.rows = t.rows[0].cells, t.rows[1:]
	}
	if len(t.rows) == 0 {
		return errors.New("there are no rows under the header")
	}
	for i, name := range t.columns {
		t.columns[i] = cmp.Or(name, strconv.Itoa(i+1))
	}
	t.decimal = cmp.Or(options.Decimal, findDecimal(t.rows, separator))
	return nil
}

// split returns up to that many rows that are not empty, and those before an error.
func split(text string, separator rune, most int) (rows []row, err error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	for len(rows) < most {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return rows, err
		}
		for i, cell := range cells {
			cells[i] = strings.TrimSpace(cell)
		}
		if line, _ := reader.FieldPos(0); filled(cells) > 0 {
			rows = append(rows, row{line, cells})
		}
	}
	return rows, nil
}

// filled counts the cells up to the last that is not empty.
func filled(cells []string) int {
	n := len(cells)
	for n > 0 && cells[n-1] == "" {
		n--
	}
	return n
}

// findSeparator returns the one that cuts the most of the first rows. A comma loses a tie, since it may be decimal.
func findSeparator(text string) rune {
	best, most := ',', 0
	for _, separator := range "\t;|," {
		rows, _ := split(text, separator, 50)
		if cut := len(slices.DeleteFunc(rows, func(r row) bool { return len(r.cells) == 1 })); cut > most {
			best, most = separator, cut
		}
	}
	return best
}

// trim drops titles and the empty columns at the right, and checks that a rectangle is left.
func trim(rows []row) ([]row, error) {
	isTitle := func(r row) bool { return filled(r.cells) == 1 && !number.MatchString(r.cells[0]) }
	if first := slices.IndexFunc(rows, func(r row) bool { return !isTitle(r) }); first > 0 && filled(rows[first].cells) > 1 {
		rows = rows[first:]
	}
	if len(rows) == 0 {
		return nil, errors.New("the file is empty")
	}
	width := 0
	for _, r := range rows {
		width = max(width, min(filled(r.cells), len(rows[0].cells)))
	}
	for i, r := range rows {
		if len(r.cells) < width || filled(r.cells) > width {
			return nil, fmt.Errorf("line %d has %d cells, but line %d has %d", r.line, len(r.cells), rows[0].line, width)
		}
		rows[i].cells = r.cells[:width]
	}
	return rows, nil
}

// findHeader takes a first row without numbers for names, and one that has numbers wherever the second has for data.
func findHeader(rows []row) (*bool, error) {
	first, second := rows[0].cells, rows[min(1, len(rows)-1)].cells
	if !slices.ContainsFunc(first, number.MatchString) {
		return new(true), nil
	}
	// pandas names columns 0, 1, 2...
	counts, differs := len(first) > 2, false
	for i, cell := range first {
		counts = counts && cell == strconv.Itoa(i)
		differs = differs || number.MatchString(second[i]) && !number.MatchString(cell)
	}
	if counts || differs {
		return nil, fmt.Errorf("line %d may be a header or data: set Options.Header", rows[0].line)
	}
	return new(false), nil
}
