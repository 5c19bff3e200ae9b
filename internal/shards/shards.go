// Package shards reads model.safetensors.index.json, which says which file holds each tensor of a sharded model.
package shards

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

const maxIndexBytes = 100 << 20

// Index maps a tensor's name to a file, given as a slash-separated path inside the index's folder.
type Index map[string]string

// Read parses an index, and refuses one that names a file outside its folder.
func Read(r io.Reader) (Index, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxIndexBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxIndexBytes {
		return nil, fmt.Errorf("the index is over the limit of %d bytes", maxIndexBytes)
	}
	var parsed struct {
		WeightMap Index `json:"weight_map"`
	}
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &parsed); err != nil {
		return nil, fmt.Errorf("the index is damaged: %w", err)
	}
	if len(parsed.WeightMap) == 0 {
		return nil, errors.New("the index has no weight_map")
	}
	for name, file := range parsed.WeightMap {
		if file = strings.TrimPrefix(file, "./"); !IsInside(file) {
			return nil, fmt.Errorf("the index puts tensor %q in %q, which is not a file inside the model's folder", name, file)
		}
		parsed.WeightMap[name] = file
	}
	return parsed.WeightMap, nil
}

// Files returns the files that the index names, sorted.
func (x Index) Files() []string { return slices.Compact(slices.Sorted(maps.Values(x))) }

// IsInside reports whether a slash-separated name stays inside any folder that it is joined to. It looks at the name
// alone, because the Hub's cache is made of links that lead out of the folder.
func IsInside(name string) bool {
	return name != "." && fs.ValidPath(name) && !strings.ContainsAny(name, "\\\x00") && filepath.IsLocal(name)
}
