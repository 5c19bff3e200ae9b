// Package table reads CSV files into matrices of features and labels.
//
// It takes files as editors and spreadsheets save them: UTF-8, or UTF-16 with a byte order mark; any line ends; commas,
// semicolons, tabs or bars; a decimal point or comma; and a header or none. Empty rows, and a title above the header, are
// skipped. Where a file can be read in two ways, the error names the option that settles it. A table is held in memory.
package table

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// Table holds the cells of a file as text. It is safe for concurrent use.
type Table struct {
	path    string
	columns []string
	places  map[string][]int // of the columns with each name
	rows    []row
	marks   marks
}

// Columns returns the names in the header. A column that has none is named by its place: "1", "2" and so on.
func (t *Table) Columns() []string { return slices.Clone(cmp.Or(t, &Table{}).columns) }

// Numbers returns those columns as F32 [rows, columns]. A cell that is not a finite number is an error.
func (t *Table) Numbers(e *oa.Engine, columns ...string) (*oa.Matrix, error) {
	var values []float32
	err := t.eachCell("table.Numbers", columns, func(cell string) error {
		value, err := t.marks.parse(cell)
		values = append(values, value)
		return err
	})
	if err != nil {
		return nil, err
	}
	return oa.FromF32On(e, []int{len(t.rows), len(columns)}, values)
}

// Text returns the cells of a column, one for each row. An empty cell is "".
func (t *Table) Text(column string) ([]string, error) {
	places, err := t.find("table.Text", []string{column})
	if err != nil {
		return nil, err
	}
	cells := make([]string, len(t.rows))
	for i, r := range t.rows {
		cells[i] = r.cells[places[0]]
	}
	return cells, nil
}

// Classes returns the distinct values of a column: numbers by size, and then text in byte order. A rarer spelling
// of a class, such as "Basalt." among "basalt" or "1.0" among "1", is an error.
func (t *Table) Classes(column string) ([]string, error) {
	sizes, counts := map[string]float64{}, map[string]int{}
	err := t.eachCell("table.Classes", []string{column}, func(cell string) error {
		if counts[cell]++; counts[cell] == 1 {
			sizes[cell] = sizeOf(cell)
		}
		return nil
	})
	if err == nil {
		err = t.checkSpellings(column, counts)
	}
	if err != nil {
		return nil, err
	}
	return slices.SortedFunc(maps.Keys(sizes), func(a, b string) int {
		return cmp.Or(cmp.Compare(sizes[a], sizes[b]), cmp.Compare(a, b))
	}), nil
}

func (t *Table) checkSpellings(column string, counts map[string]int) error {
	keys, usual := map[string]string{}, map[string]string{}
	for _, class := range slices.Sorted(maps.Keys(counts)) {
		key := class // in short codes such as "Aa", case has a meaning
		if size := sizeOf(class); size == math.Trunc(size) && math.Abs(size) < 1e9 {
			key = fmt.Sprint(size)
		} else if utf8.RuneCountInString(class) > 2 {
			key = strings.ToLower(strings.TrimSuffix(norm.NFKC.String(class), "."))
		}
		if keys[class] = key; counts[class] > counts[usual[key]] {
			usual[key] = class
		}
	}
	return t.eachCell("table.Classes", []string{column}, func(cell string) error {
		if other := usual[keys[cell]]; counts[cell] < counts[other] {
			return fmt.Errorf("%.40q may be %.40q misspelt: correct it, or if they differ, give Labels your own classes", cell, other)
		}
		return nil
	})
}

// Labels returns, as I32 [rows], the place of each of a column's values among the classes. Give every file the classes
// of the one that the model was trained on.
func (t *Table) Labels(e *oa.Engine, column string, classes []string) (*oa.Matrix, error) {
	places := map[string]int32{}
	for i, class := range slices.Backward(classes) {
		places[normalize(class)] = int32(i)
	}
	var labels []int32
	err := t.eachCell("table.Labels", []string{column}, func(cell string) error {
		place, known := places[cell]
		if labels = append(labels, place); !known {
			return fmt.Errorf("%.40q is not one of the %d classes", cell, len(classes))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return oa.FromSlice(e, []int{len(labels)}, labels)
}

// find returns the places of those columns.
func (t *Table) find(call string, columns []string) ([]int, error) {
	if t == nil || len(columns) == 0 {
		return nil, tensor.Errorf(oa.ErrArgument, call, "it needs a table and at least one column")
	}
	places := make([]int, len(columns))
	for i, name := range columns {
		switch found := t.places[normalize(name)]; len(found) {
		case 0:
			return nil, tensor.Errorf(oa.ErrArgument, call, "%s: there is no column %q among %.40q", t.path, name, t.columns[:min(len(t.columns), 20)])
		case 1:
			places[i] = found[0]
		default:
			return nil, tensor.Errorf(oa.ErrArgument, call, "%s: several columns are named %q", t.path, name)
		}
	}
	return places, nil
}

// eachCell visits those columns row by row, and says where a cell is empty or refused.
func (t *Table) eachCell(call string, columns []string, visit func(cell string) error) error {
	places, err := t.find(call, columns)
	if err != nil {
		return err
	}
	for _, r := range t.rows {
		for i, place := range places {
			err := errEmpty
			if r.cells[place] != "" {
				err = visit(r.cells[place])
			}
			if err != nil {
				return tensor.Errorf(oa.ErrArgument, call, "%s: line %d, column %q: %v", t.path, r.line, columns[i], err)
			}
		}
	}
	return nil
}

var errEmpty = errors.New("the cell is empty")
