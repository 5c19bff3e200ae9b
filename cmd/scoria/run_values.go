package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

// readValues returns all the file's tensors, so that the model reports those that it does not take.
func readValues(e *oa.Engine, path string, declared []onnx.Info) (map[string]onnx.Value, error) {
	file, err := safetensors.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	values := map[string]onnx.Value{}
	for _, name := range file.Names() {
		x, err := file.Load(e, name)
		if err != nil {
			return nil, err
		}
		values[name] = onnx.Value{Tensor: x}
	}
	for _, info := range declared {
		if text, ok := file.Metadata()[info.Name]; ok && strings.Contains(info.Type, "tensor(string)") {
			if values[info.Name], err = parseStrings(text); err != nil {
				return nil, fmt.Errorf("%s: metadata %q: %w", path, info.Name, err)
			}
		}
		for i := 0; strings.Contains(info.Type, "seq(") && file.Has(itemName(info.Name, i)); i++ {
			values[info.Name] = onnx.Value{Sequence: append(values[info.Name].Sequence, values[itemName(info.Name, i)])}
			delete(values, itemName(info.Name, i))
		}
	}
	return values, nil
}

func itemName(sequence string, i int) string { return sequence + "." + strconv.Itoa(i) }

// parseStrings takes the shape from how the arrays nest.
func parseStrings(text string) (onnx.Value, error) {
	level, v := make([]any, 1), onnx.Value{Strings: []string{}, Shape: []int{}}
	if err := json.Unmarshal([]byte(text), &level[0]); err != nil {
		return v, err
	}
	for len(level) > 0 {
		first, nested := level[0].([]any)
		var next []any
		for _, item := range level {
			if row, isRow := item.([]any); nested && isRow && len(row) == len(first) {
				next = append(next, row...)
			} else if s, isString := item.(string); !nested && isString {
				v.Strings = append(v.Strings, s)
			} else {
				return v, fmt.Errorf("it must be arrays of strings, of one length at each depth")
			}
		}
		if level = next; nested {
			v.Shape = append(v.Shape, len(first))
		}
	}
	return v, nil
}

func nestStrings(strings []string, shape []int) any {
	if len(shape) == 0 {
		return strings[0]
	}
	rows := make([]any, shape[0])
	for i := range rows {
		rows[i] = nestStrings(strings[i*(len(strings)/len(rows)):][:len(strings)/len(rows)], shape[1:])
	}
	return rows
}

// valueFile is the content of a safetensors file.
type valueFile struct {
	tensors  map[string]*oa.Matrix
	metadata map[string]string
}

func saveValues(path string, values map[string]onnx.Value) error {
	f := valueFile{map[string]*oa.Matrix{}, map[string]string{}}
	for name, v := range values {
		if err := f.add(name, v); err != nil {
			return fmt.Errorf("output %q: %w", name, err)
		}
	}
	return safetensors.Save(path, f.tensors, f.metadata)
}

func (f valueFile) add(name string, v onnx.Value) error {
	if _, noted := f.metadata[name]; noted || f.tensors[name] != nil {
		return fmt.Errorf("two values would be saved as %q", name)
	}
	switch {
	case v.Tensor != nil:
		f.tensors[name] = v.Tensor
	case v.Strings != nil:
		return f.note(name, nestStrings(v.Strings, v.Shape))
	case v.Keys != nil:
		return f.addMaps(name, []onnx.Value{v})
	case len(v.Sequence) > 0 && v.Sequence[0].Keys != nil:
		return f.addMaps(name, v.Sequence)
	}
	for i, item := range v.Sequence {
		if err := f.add(itemName(name, i), item); err != nil {
			return err
		}
	}
	return nil
}

func (f valueFile) addMaps(name string, maps []onnx.Value) (err error) {
	rows := make([]*oa.Matrix, len(maps))
	var first []string
	for i, m := range maps {
		keys, err := keysOf(m)
		if i == 0 {
			first = keys
		}
		if err != nil || !slices.Equal(keys, first) || m.Values.Tensor == nil {
			return fmt.Errorf("only maps of numbers under the same keys can be saved")
		}
		rows[i] = m.Values.Tensor
	}
	if f.tensors[name], err = oa.Stack(rows, 0); err != nil {
		return err
	}
	return f.note(name, first)
}

func keysOf(m onnx.Value) (keys []string, err error) {
	if m.Keys.Tensor == nil {
		return m.Keys.Strings, nil
	}
	numbers, err := oa.Read[int64](m.Keys.Tensor.Cast(oa.I64))
	for _, key := range numbers {
		keys = append(keys, strconv.FormatInt(key, 10))
	}
	return keys, err
}

func (f valueFile) note(name string, value any) error {
	text, err := json.Marshal(value)
	f.metadata[name] = string(text)
	return err
}
