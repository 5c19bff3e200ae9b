package finetune

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// A spreadsheet may have a title above its header.
const mostTitleLines = 20

// header is where a table begins, and what it holds.
type header struct {
	line              int // counted from 0
	delimiter         rune
	names             []string
	text, label, pair int // the last may be -1
}

// findHeader returns nil if no line at the start names both columns.
func findHeader(lines []string, c config) *header {
	for at, line := range lines[:min(len(lines), mostTitleLines)] {
		for _, delimiter := range ",;\t|" {
			h := &header{line: at, delimiter: delimiter}
			h.names, _ = h.reader(line).Read() // then it names nothing
			column := func(name string) int {
				return slices.IndexFunc(h.names, func(own string) bool { return strings.EqualFold(strings.TrimSpace(own), name) })
			}
			h.text, h.label, h.pair = column(cmp.Or(c.TextColumn, "text")), column(cmp.Or(c.LabelColumn, "label")), column("text_pair")
			if h.label >= 0 && h.text < 0 && c.TextColumn == "" && len(h.names) == 2 && !isBlank(h.names[1-h.label]) {
				h.text = 1 - h.label // whatever it is called
			}
			if h.text >= 0 && h.label >= 0 && h.text != h.label {
				return h
			}
		}
	}
	return nil
}

func (h *header) reader(text string) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = h.delimiter, -1, h.delimiter != '\t'
	return r
}

func readTable(lines []string, c config) (records []record, _ error) {
	h := findHeader(lines, c)
	if h == nil {
		return nil, fmt.Errorf("it needs a header with the columns %q and %q, and begins with %.80q: name others as text-column and label-column",
			cmp.Or(c.TextColumn, "text"), cmp.Or(c.LabelColumn, "label"), lines[0])
	}
	for i, name := range h.names {
		for _, used := range []int{h.text, h.label} {
			if i != used && strings.EqualFold(strings.TrimSpace(name), strings.TrimSpace(h.names[used])) {
				return nil, lineError{h.line + 1, fmt.Errorf("two columns are named %.60q", name)}
			}
		}
	}
	for at := h.line + 1; at < len(lines); {
		fields, count, err := h.row(lines[at:])
		if err == nil && !isBlank(strings.Join(fields, "")) && !slices.Equal(fields, h.names) { // files that were joined repeat it
			var r record
			r, err = h.record(fields)
			r.line = at + 1
			records = append(records, r)
		}
		if err != nil {
			return nil, lineError{at + 1, err}
		}
		at += count
	}
	if len(records) == 0 {
		return nil, errors.New("it has no row below its header")
	}
	return records, nil
}

// row reads the first row, and says how many lines it has. A quote inside a field that has none around it is text, as
// spreadsheets take it. One that is never closed is an error, since it would swallow the rows below.
func (h *header) row(lines []string) (fields []string, count int, err error) {
	fields, err = h.reader(lines[0]).Read()
	switch {
	case errors.Is(err, io.EOF):
		return nil, 1, nil
	case errors.Is(err, csv.ErrBareQuote):
		lenient := h.reader(lines[0])
		lenient.LazyQuotes = true
		fields, err = lenient.Read()
		return fields, 1, err
	case err == nil:
		return fields, 1, nil
	}
	quotes := strings.Count(lines[0], `"`)
	for count = 1; quotes%2 == 1 && count < len(lines); count++ {
		quotes += strings.Count(lines[count], `"`)
	}
	if fields, err = h.reader(strings.Join(lines[:count], "\n")).Read(); err != nil {
		return nil, 0, errors.New(`a field that begins with a quote must end with one, and have "" for each inside it`)
	}
	return fields, count, nil
}

func (h *header) record(fields []string) (record, error) {
	if len(fields) <= max(h.text, h.label, h.pair) || !isBlank(strings.Join(fields[min(len(fields), h.width()):], "")) {
		return record{}, fmt.Errorf("it has %d fields, and the header has %d: a text with %q in it needs quotes around it", len(fields), h.width(), h.delimiter)
	}
	r := record{text: strings.TrimSpace(fields[h.text]), label: strings.TrimSpace(fields[h.label])}
	if h.pair >= 0 {
		r.pair = new(strings.TrimSpace(fields[h.pair]))
	}
	switch {
	case r.text == "":
		return r, errors.New("the text is empty")
	case r.label == "":
		return r, errors.New("the label is empty")
	}
	return r, nil
}

// width leaves out the columns without a name that a spreadsheet adds at the end.
func (h *header) width() int {
	width := len(h.names)
	for isBlank(h.names[width-1]) && width > max(h.text, h.label)+1 {
		width--
	}
	return width
}
