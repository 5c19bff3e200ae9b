package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/scoria-ml/scoria/internal/tensorfile"
	"github.com/scoria-ml/scoria/oa"
)

// Save writes tensors, which may be views and lie on any engines, with optional metadata. It replaces the file
// atomically: after a failure or a crash the path holds what it held before. The same input gives the same bytes.
func Save(path string, tensors map[string]*oa.Matrix, metadata map[string]string) error {
	if err := save(path, tensors, metadata); err != nil {
		return fmt.Errorf("safetensors.Save: %s: %w", path, err)
	}
	return nil
}

func save(path string, tensors map[string]*oa.Matrix, metadata map[string]string) error {
	if err := checkSavable(tensors, metadata); err != nil {
		return err
	}
	// With the widest elements first, every tensor is aligned for readers that map the file.
	names := slices.SortedFunc(maps.Keys(tensors), func(a, b string) int {
		return cmp.Or(tensors[b].DType().Size()-tensors[a].DType().Size(), cmp.Compare(a, b))
	})
	head, err := encodeHeader(names, tensors, metadata)
	if err != nil {
		return err
	}
	return tensorfile.Replace(path, func(w io.Writer) error {
		if _, err := w.Write(head); err != nil {
			return err
		}
		for _, name := range names {
			if err := tensorfile.Write(w, tensors[name]); err != nil {
				return fmt.Errorf("tensor %q: %w", name, err)
			}
		}
		return nil
	})
}

// checkSavable refuses, among others, text that JSON would silently change.
func checkSavable(tensors map[string]*oa.Matrix, metadata map[string]string) error {
	for name, m := range tensors {
		if name == metadataKey || !utf8.ValidString(name) {
			return fmt.Errorf("%w: a tensor cannot be named %q", oa.ErrArgument, name)
		}
		if err := m.Err(); err != nil {
			return fmt.Errorf("tensor %q: %w", name, err)
		}
	}
	for key, value := range metadata {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return fmt.Errorf("%w: metadata %q is not UTF-8", oa.ErrArgument, key)
		}
	}
	return nil
}

func encodeHeader(names []string, tensors map[string]*oa.Matrix, metadata map[string]string) ([]byte, error) {
	records := make(map[string]any, len(names)+1)
	if len(metadata) > 0 {
		records[metadataKey] = metadata
	}
	var start int64
	for _, name := range names {
		m := tensors[name]
		end := start + int64(m.NumElements())*int64(m.DType().Size())
		records[name] = entry{strings.ToUpper(m.DType().String()), append([]int{}, m.Shape()...), []int64{start, end}}
		start = end
	}
	text, err := json.Marshal(records)
	if err != nil {
		return nil, err
	}
	text = append(text, bytes.Repeat([]byte(" "), -len(text)&7)...)
	if len(text) > maxHeaderBytes {
		return nil, fmt.Errorf("%w: the header has %d bytes, over the format's limit of %d", oa.ErrArgument, len(text), maxHeaderBytes)
	}
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...), nil
}
