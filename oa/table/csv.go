package table

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/scoria-ml/scoria/internal/textfile"
	"github.com/scoria-ml/scoria/oa"
)

// Options settle what [ReadCSV] would otherwise find out from the file.
//
//   - The separator is that of Excel's sep= line, or whichever of tab, ; | and , cuts the most of the first 50 rows.
//     Numbers such as 1,5 under a single name are one column.
//   - The decimal mark is that of the first number that shows it. 1,234 has a thousands mark only beside such as 1,234.5.
//   - A first row without numbers is a header, and so is one of successive years above other numbers.
//   - A last row that is labelled as a total, and adds up, is an error.
//   - Titles are dropped if a header follows them, or if they do not fit the table and an empty line sets them off.
type Options struct {
	Separator rune  // between cells
	Decimal   rune  // '.' or ','
	Header    *bool // whether the first row names the columns, as in new(true)
	Totals    *bool // whether the last row holds totals, and is dropped
	SkipLines int   // lines above the table, which are not read
}

// ReadCSV reads a file in which every row has the same number of cells. It drops the spaces around each cell, and
// puts text into Unicode's form NFC, so that an accent has one spelling. No-break spaces become plain ones.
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

func normalize(text string) string { return norm.NFC.String(strings.ReplaceAll(text, "\u00A0", " ")) }

func (o Options) check() error {
	switch {
	case !slices.Contains([]rune{0, '.', ','}, o.Decimal):
		return fmt.Errorf("the decimal mark must be '.' or ',', got %q", o.Decimal)
	case !utf8.ValidRune(o.Separator) || strings.ContainsRune("\"\r\n\u00A0\uFFFD", o.Separator):
		return fmt.Errorf("%q cannot separate cells", o.Separator)
	case o.SkipLines < 0:
		return fmt.Errorf("SkipLines must not be negative, got %d", o.SkipLines)
	}
	return nil
}

func (t *Table) read(file io.Reader, options Options) error {
	if err := options.check(); err != nil {
		return err
	}
	text, err := readText(file, options)
	if err != nil {
		return err
	}
	if t.rows, err = text.split(math.MaxInt); err != nil {
		return err
	}
	if len(t.rows) == 0 {
		return errors.New("the file is empty")
	}
	if options.SkipLines == 0 {
		t.rows = dropTitles(t.rows, options.Header)
	}
	margin, err := trimColumns(t.rows)
	if err != nil {
		return err
	}
	if err := t.takeHeader(options.Header, margin); err != nil {
		return err
	}
	if t.marks = (marks{options.Decimal, true}); options.Decimal == 0 {
		t.marks = findMarks(t.rows, text.separator)
	}
	return t.dropTotals(options.Totals)
}

// readText returns the lines that are not skipped, with their separator.
func readText(file io.Reader, options Options) (splitter, error) {
	s := splitter{line: 1, separator: options.Separator}
	var text strings.Builder
	for line, err := range textfile.Lines(file) {
		// Excel reads the separator from such a first line.
		named, isHint := strings.CutPrefix(line, "sep=")
		switch {
		case err != nil:
			return s, err
		case s.line <= options.SkipLines:
			s.line++
		case text.Len() == 0 && isHint && len(named) == 1 && named != `"`:
			s.line, s.separator = s.line+1, cmp.Or(s.separator, rune(named[0]))
		default:
			text.WriteString(normalize(line) + "\n")
		}
	}
	if s.text = text.String(); s.separator == 0 {
		s.separator = findSeparator(s, options.Decimal)
	}
	return s, nil
}

// takeHeader names the columns. The margin of empty ones counts towards their places.
func (t *Table) takeHeader(header *bool, margin int) error {
	if header == nil {
		verdict := judgeFirstRow(t.rows)
		if verdict == isUnclear {
			return fmt.Errorf("line %d may be a header or data: set Options.Header, or for a title Options.SkipLines", t.rows[0].line)
		}
		header = new(verdict != isData)
	}
	t.columns = make([]string, len(t.rows[0].cells))
	if *header {
		t.columns, t.rows = t.rows[0].cells, t.rows[1:]
	}
	if len(t.rows) == 0 {
		return errors.New("there are no rows under the header")
	}
	t.places = map[string][]int{}
	for i, name := range t.columns {
		t.columns[i] = cmp.Or(name, strconv.Itoa(margin+i+1))
		t.places[t.columns[i]] = append(t.places[t.columns[i]], i)
	}
	return nil
}
