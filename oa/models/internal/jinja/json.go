package jinja

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const maxJSONDepth = 200

// FromJSON reads a value as Python's json.loads does. All its strings are quoted.
func FromJSON(text []byte) (Value, error) {
	if len(text) > MaxTextBytes {
		return nil, fmt.Errorf("it is %w of %d bytes", ErrLimit, MaxTextBytes)
	}
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return readJSON(decoder, 0)
}

func readJSON(decoder *json.Decoder, depth int) (Value, error) {
	if depth > maxJSONDepth {
		return nil, fmt.Errorf("its nesting is %w of %d levels", ErrLimit, maxJSONDepth)
	}
	token, err := decoder.Token()
	switch t := token.(type) {
	case string:
		return Quote(t), nil
	case json.Number:
		if strings.ContainsAny(string(t), ".eE") {
			f, _ := t.Float64() // out of range is infinite, as in Python
			return f, nil
		} else if n, err := strconv.Atoi(string(t)); err == nil {
			return n, nil
		}
		return hugeInt(t), nil
	case json.Delim:
		items := List{}
		for decoder.More() {
			item, err := readJSON(decoder, depth+1)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		if _, err := decoder.Token(); err != nil || t == '[' {
			return items, err
		}
		d := &Dict{}
		for pair := range slices.Chunk(items, 2) {
			d.set(pair[0], pair[1])
		}
		return d, nil
	}
	return token, err
}

// jsonWriter is Python's json.dumps.
type jsonWriter struct {
	*builder
	ascii, sorted bool
	indent        *Text // nil for one line
	comma, colon  Text
}

func toJSON(r *run, v Value, a arguments) Value {
	given := a.take("ensure_ascii?", "indent?", "separators?", "sort_keys?")
	w := jsonWriter{r.builder(), truth(given[0]), truth(given[3]), nil, Own(", "), Own(": ")}
	if spaces, ok := integer(given[1]); ok {
		given[1] = r.repeat(Own(" "), spaces)
	}
	if given[1] != nil {
		w.indent, w.comma = new(as[Text](given[1])), Own(",")
	}
	if given[2] != nil {
		separators := r.items(given[2])
		w.comma, w.colon = as[Text](itemAt(separators, 0)), as[Text](itemAt(separators, 1))
	}
	w.value(v, 0)
	return w.text()
}

var jsonWords = map[string]string{
	"None": "null", "True": "true", "False": "false", "inf": "Infinity", "-inf": "-Infinity", "nan": "NaN",
}

func (w jsonWriter) scalar(v Value) Text {
	switch v.(type) {
	case nil, bool, int, hugeInt, float64:
	default:
		fail("a %s cannot be written as JSON", typeName(v))
	}
	text := w.run.str(v)
	if word := jsonWords[text.String]; word != "" {
		return Own(word)
	}
	return text
}

func (w jsonWriter) value(v Value, depth int) {
	w.run.enter()
	defer w.run.leave()
	switch v := v.(type) {
	case Text:
		w.string(v)
	case List, tuple:
		w.members("[", w.run.items(v), "]", depth, func(item Value) { w.value(item, depth+1) })
	case *Dict:
		keys := v.keys
		if w.sorted {
			keys = slices.SortedFunc(slices.Values(keys), w.run.compare)
		}
		w.members("{", keys, "}", depth, func(key Value) {
			item, _ := w.run.get(v, key)
			if !is[Text](key) {
				key = w.scalar(key)
			}
			w.string(as[Text](key))
			w.write(w.colon)
			w.value(item, depth+1)
		})
	default:
		w.write(w.scalar(v))
	}
}

func (w jsonWriter) members(opener string, items []Value, closer string, depth int, write func(Value)) {
	w.own(opener)
	for i, item := range items {
		if i > 0 {
			w.write(w.comma)
		}
		w.newLine(depth + 1)
		write(item)
	}
	if len(items) > 0 {
		w.newLine(depth)
	}
	w.own(closer)
}

func (w jsonWriter) newLine(depth int) {
	if w.indent != nil {
		w.own("\n")
		w.write(w.run.repeat(*w.indent, depth))
	}
}

func (w jsonWriter) string(t Text) {
	w.run.spend(len(t.String) / 4)
	out := make([]byte, 0, len(t.String))
	for _, c := range t.String {
		switch at := strings.IndexRune("\"\\\n\r\t\b\f", c); {
		case at >= 0:
			out = append(out, '\\', `"\nrtbf`[at])
		case c < ' ' || w.ascii && c > '~':
			w.run.spend(4)
			for _, unit := range utf16.AppendRune(nil, c) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		default:
			out = utf8.AppendRune(out, c)
		}
	}
	w.own(`"`)
	w.write(t.derive(string(out)))
	w.own(`"`)
}
