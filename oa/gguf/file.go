package gguf

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/scoria-ml/scoria/internal/tensorfile"
	"github.com/scoria-ml/scoria/oa"
)

// File is an open GGUF file, or all the parts of a split one. It is safe for concurrent use.
type File struct {
	parts    []*os.File
	metadata map[string]any
	names    []string
	tensors  map[string]located
}

type located struct {
	entry
	part *os.File
}

// Open reads and checks the header of a file. Given any part of a split file, such as model-00001-of-00003.gguf, it
// opens them all. A tensor in a format that Scoria lacks is [oa.ErrUnsupported]. The caller closes the File; tensors
// outlive it.
func Open(path string) (*File, error) {
	f := &File{tensors: map[string]located{}}
	if err := f.open(path); err != nil {
		return nil, fmt.Errorf("gguf.Open: %s: %w", path, errors.Join(err, f.Close()))
	}
	return f, nil
}

// readPart leaves the file open only if it succeeds.
func readPart(path string) (*os.File, *header, error) {
	file, size, err := tensorfile.Open(path)
	if err != nil {
		return nil, nil, err
	}
	h, err := readHeader(file, size)
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, h, nil
}

func (f *File) add(part *os.File, h *header) error {
	if f.parts = append(f.parts, part); len(f.parts) == 1 {
		f.metadata = h.metadata
	}
	for _, e := range h.entries {
		if f.Has(e.Name) {
			return fmt.Errorf("tensor %q appears twice", e.Name)
		}
		f.names, f.tensors[e.Name] = append(f.names, e.Name), located{e, part}
	}
	if len(f.names) > maxEntries {
		return fmt.Errorf("it has more than the limit of %d tensors", maxEntries)
	}
	return nil
}

func (f *File) orEmpty() *File {
	if f == nil {
		return &File{}
	}
	return f
}

// Paths returns the path of each part.
func (f *File) Paths() (paths []string) {
	for _, part := range f.orEmpty().parts {
		paths = append(paths, part.Name())
	}
	return paths
}

// Metadata returns the keys and their values, without those that describe the splitting. The map is the caller's,
// and the slices in it are shared.
func (f *File) Metadata() map[string]any { return maps.Clone(f.orEmpty().metadata) }

// Names returns the names of the tensors, in the order in which they lie.
func (f *File) Names() []string { return slices.Clone(f.orEmpty().names) }

// Has reports whether there is a tensor of that name.
func (f *File) Has(name string) bool { return f.orEmpty().tensors[name].part != nil }

func (f *File) find(call, name string) (located, error) {
	if !f.Has(name) {
		return located{}, fmt.Errorf("gguf.File.%s: %w: there is no tensor %q", call, oa.ErrArgument, name)
	}
	return f.tensors[name], nil
}

// Info describes a tensor without reading it. A name that the file lacks is [oa.ErrArgument].
func (f *File) Info(name string) (Info, error) {
	t, err := f.find("Info", name)
	t.Shape = slices.Clone(t.Shape)
	return t.Info, err
}

// Data returns a tensor's bytes as they are stored. They can be read until the File is closed.
func (f *File) Data(name string) (*io.SectionReader, error) {
	t, err := f.find("Data", name)
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(t.part, t.start, t.bytes), nil
}

// Close closes the files. A second call does nothing.
func (f *File) Close() (failures error) {
	for _, part := range f.orEmpty().parts {
		if err := part.Close(); !errors.Is(err, os.ErrClosed) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}
