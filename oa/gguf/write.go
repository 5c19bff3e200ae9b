package gguf

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/scoria-ml/scoria/internal/tensorfile"
	"github.com/scoria-ml/scoria/oa"
)

// llama.cpp reads no longer name of a tensor.
const maxWrittenNameBytes = 63

// Tensor is a tensor to be written.
type Tensor struct {
	Info
	// Write is called in the tensor's turn, and writes exactly its bytes. So a file may be larger than memory.
	Write func(w io.Writer) error
}

// Write writes a file of version 3. It replaces the file atomically: after a failure or a crash the path holds what it
// held before. The same input gives the same bytes.
func Write(path string, metadata map[string]any, tensors []Tensor) error {
	if err := write(path, metadata, tensors); err != nil {
		return fmt.Errorf("gguf.Write: %s: %w", path, err)
	}
	return nil
}

func write(path string, metadata map[string]any, tensors []Tensor) error {
	alignment, err := alignmentOf(metadata)
	if err != nil {
		return fmt.Errorf("%w: %w", oa.ErrArgument, err)
	}
	head, err := encodeHeader(metadata, tensors, alignment)
	if err != nil {
		return fmt.Errorf("%w: %w", oa.ErrArgument, err)
	}
	return tensorfile.Replace(path, func(w io.Writer) error {
		out := &counter{Writer: w}
		if _, err := out.Write(head); err != nil {
			return err
		}
		for _, t := range tensors {
			if err := out.align(alignment); err != nil {
				return err
			}
			start := out.written
			if err := t.Write(out); err != nil {
				return about("tensor", t.Name, err)
			}
			if size, _ := t.size(); out.written-start != size {
				return fmt.Errorf("%w: tensor %q takes %d bytes, and %d were written", oa.ErrArgument, t.Name, size, out.written-start)
			}
		}
		return out.align(alignment)
	})
}

func encodeHeader(metadata map[string]any, tensors []Tensor, alignment int64) (head []byte, err error) {
	head = little.AppendUint32([]byte(magic), version)
	head = little.AppendUint64(little.AppendUint64(head, uint64(len(tensors))), uint64(len(metadata)))
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		if key == "" || len(key) > maxNameBytes {
			return nil, fmt.Errorf("a key must have 1 to %d bytes", maxNameBytes)
		}
		if head, err = appendValue(appendString(head, key), metadata[key]); err != nil {
			return nil, about("key", key, err)
		}
	}
	var offset int64
	seen := map[string]bool{}
	for _, t := range tensors {
		size, err := t.size()
		switch {
		case t.Name == "" || len(t.Name) > maxWrittenNameBytes || seen[t.Name]:
			return nil, fmt.Errorf("tensor %.100q needs a name of its own, of 1 to %d bytes", t.Name, maxWrittenNameBytes)
		case t.Write == nil:
			return nil, fmt.Errorf("tensor %q has no Write", t.Name)
		case err != nil:
			return nil, about("tensor", t.Name, err)
		}
		head = little.AppendUint32(appendString(head, t.Name), uint32(len(t.Shape)))
		for _, extent := range slices.Backward(t.Shape) {
			head = little.AppendUint64(head, uint64(extent))
		}
		head = little.AppendUint64(little.AppendUint32(head, uint32(t.Format)), uint64(offset))
		seen[t.Name], offset = true, offset+size+padding(size, alignment)
	}
	if len(head) > maxHeaderBytes || max(len(tensors), len(metadata)) > maxEntries {
		return nil, fmt.Errorf("the header is over the limit of %d bytes, or of %d keys or tensors", maxHeaderBytes, maxEntries)
	}
	return head, nil
}

type counter struct {
	io.Writer
	written int64
}

func (c *counter) Write(data []byte) (int, error) {
	n, err := c.Writer.Write(data)
	c.written += int64(n)
	return n, err
}

func (c *counter) align(alignment int64) error {
	_, err := c.Write(make([]byte, padding(c.written, alignment)))
	return err
}
