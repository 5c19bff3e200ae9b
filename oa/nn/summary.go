package nn

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/scoria-ml/scoria/internal/quant"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// Summary is what a model is made of. Its String is a table.
type Summary struct {
	// Modules has the model itself, whose name is empty, and then what [Modules] yields.
	Modules []ModuleSummary
	// These count elements, and a matrix that several modules share counts once.
	Trainable, Frozen, Buffers int64
	Bytes                      int64
}

// ModuleSummary is one module of a [Summary].
type ModuleSummary struct {
	Name, Type string
	Output     []int           // its shape, or nil if that is unknown
	Parameters int64           // with those of the modules inside it
	Matrices   []MatrixSummary // its own
}

// MatrixSummary is one matrix of a [Summary].
type MatrixSummary struct {
	Name              string // as in the model's State
	Shape             []int
	Format            string // its dtype, or how it is quantised
	Bytes             int64
	Trainable, Buffer bool
	SameAs            string // the name under which it is counted, if it has another
}

// Summarize lists the modules and matrices of m.
//
// forward may be nil. Otherwise it calls the model on an example, and is traced, so nothing is computed or changed. That
// gives the output shapes of the model, of each layer of a [Sequential], and of each other module that calls oa.Guard
// on itself, as this package's do. Of several outputs it shows the first that is used.
func Summarize(m Module, forward func() *oa.Matrix) (Summary, error) {
	const call = "nn.Summarize"
	if isNil(reflect.ValueOf(m)) {
		return Summary{}, tensor.Errorf(oa.ErrArgument, call, "the module is nil")
	}
	outputs, err := outputShapes(call, m, forward)
	if err != nil {
		return Summary{}, err
	}
	s, rows := Summary{Modules: []ModuleSummary{{Type: typeName(m), Output: outputs[""]}}}, map[string]int{"": 0}
	for name, module := range Modules(m) {
		rows[name], s.Modules = len(s.Modules), append(s.Modules, ModuleSummary{Name: name, Type: typeName(module), Output: outputs[name]})
	}
	order, buffers := map[string]int{}, map[string]bool{}
	for p := range allParts(m) {
		order[p.name], buffers[p.name] = len(order), p.buffer
	}
	state, counted := m.State(), map[*oa.Matrix]string{}
	byPlace := func(a, b string) int { return cmp.Or(order[a]-order[b], strings.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(state), byPlace) {
		matrix := state[name]
		if err := (*tensor.Tensor)(matrix).Check(call); err != nil {
			return Summary{}, fmt.Errorf("%q: %w", name, err)
		}
		entry := summarizeMatrix(name, matrix)
		entry.Buffer, entry.SameAs = buffers[name], counted[matrix]
		counted[matrix] = cmp.Or(entry.SameAs, name)
		s.add(entry, int64(matrix.NumElements()), holders(name, rows))
	}
	return s, nil
}

func typeName(m Module) string { return strings.TrimPrefix(reflect.TypeOf(m).String(), "*") }

func summarizeMatrix(name string, m *oa.Matrix) MatrixSummary {
	t := (*tensor.Tensor)(m)
	entry := MatrixSummary{Name: name, Shape: m.Shape(), Format: m.DType().String(), Trainable: m.RequiresGrad()}
	entry.Bytes = int64(t.Count() * t.DType().Size())
	if format := t.Format(); format != quant.F32 {
		entry.Format, entry.Bytes = format.String(), int64(format.Bytes(t.Count()))
	}
	return entry
}

// holders returns the rows of the modules around a matrix, from the inside out.
func holders(name string, rows map[string]int) (found []int) {
	for name != "" {
		name = name[:max(strings.LastIndex(name, "."), 0)]
		if row, is := rows[name]; is {
			found = append(found, row)
		}
	}
	if found == nil {
		return []int{0}
	}
	return found
}

func (s *Summary) add(entry MatrixSummary, count int64, rows []int) {
	s.Modules[rows[0]].Matrices = append(s.Modules[rows[0]].Matrices, entry)
	if entry.SameAs != "" {
		return
	}
	switch s.Bytes += entry.Bytes; {
	case entry.Buffer:
		s.Buffers += count
		return
	case entry.Trainable:
		s.Trainable += count
	default:
		s.Frozen += count
	}
	for _, row := range rows {
		s.Modules[row].Parameters += count
	}
}

func (m MatrixSummary) role() string {
	switch {
	case m.SameAs != "":
		return "same as " + m.SameAs
	case m.Buffer:
		return "buffer"
	case m.Trainable:
		return "trainable"
	}
	return "frozen"
}

// String returns a table with a row for each module and each matrix, and the totals.
func (s Summary) String() string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(cells ...any) {
		_, _ = fmt.Fprintf(w, "%v\t%v\t%v\t%v\t%v\t%v\n", cells...) // a Builder cannot fail
	}
	row("name", "type", "shape", "parameters", "bytes", "")
	for _, module := range s.Modules {
		output := ""
		if module.Output != nil {
			output = fmt.Sprint("-> ", module.Output)
		}
		row(cmp.Or(module.Name, "(model)"), module.Type, output, module.Parameters, "", "")
		for _, m := range module.Matrices {
			row("  "+strings.TrimPrefix(m.Name, module.Name+"."), m.Format, m.Shape, "", m.Bytes, m.role())
		}
	}
	_ = w.Flush()
	var lines []string
	for line := range strings.Lines(text.String()) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	return fmt.Sprintf("%s\n%d parameters: %d trainable, %d frozen; %d elements in buffers; %d bytes",
		strings.Join(lines, "\n"), s.Trainable+s.Frozen, s.Trainable, s.Frozen, s.Buffers, s.Bytes)
}
