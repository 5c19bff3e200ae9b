package safetensors

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/shards"
	"github.com/scoria-ml/scoria/internal/tensorfile"
	"github.com/scoria-ml/scoria/oa"
)

// File is an open safetensors file, or all the files of a sharded model. It is safe for concurrent use.
type File struct {
	path   string
	shards []*shard
	holder map[string]*shard // by tensor name
}

type shard struct {
	*header
	file *os.File
}

// Load reads every tensor of a file onto an engine. It takes the same paths as [Open].
func Load(e *oa.Engine, path string) (map[string]*oa.Matrix, error) {
	f, err := open(path)
	if err != nil {
		return nil, fmt.Errorf("safetensors.Load: %s: %w", path, err)
	}
	defer f.Close()
	tensors := make(map[string]*oa.Matrix, len(f.holder))
	_, err = oa.Scope(func() ([]*oa.Matrix, error) {
		for _, name := range f.Names() {
			if tensors[name], err = f.read(e, name); err != nil {
				return nil, fmt.Errorf("safetensors.Load: %w", err)
			}
		}
		return slices.Collect(maps.Values(tensors)), nil
	})
	if err != nil {
		return nil, err
	}
	return tensors, nil
}

// Open reads and checks the header of a file. A path that ends in ".json" is the index of a sharded model, whose
// files must lie in the index's folder or below it. The caller closes the File; tensors outlive it.
func Open(path string) (*File, error) {
	f, err := open(path)
	if err != nil {
		return nil, fmt.Errorf("safetensors.Open: %s: %w", path, err)
	}
	return f, nil
}

func open(path string) (*File, error) {
	f := &File{path: path, holder: map[string]*shard{}}
	if strings.EqualFold(filepath.Ext(path), ".json") {
		if err := f.addIndexed(); err != nil {
			return nil, errors.Join(err, f.Close())
		}
		return f, nil
	}
	only, err := f.add(path)
	if err != nil {
		return nil, err
	}
	for name := range only.entries {
		f.holder[name] = only
	}
	return f, nil
}

func (f *File) add(path string) (*shard, error) {
	file, size, err := tensorfile.Open(path)
	if err != nil {
		return nil, err
	}
	h, err := readHeader(file, size)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	s := &shard{h, file}
	f.shards = append(f.shards, s)
	return s, nil
}

func (f *File) addIndexed() error {
	file, _, err := tensorfile.Open(f.path)
	if err != nil {
		return err
	}
	index, err := shards.Read(file)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	opened := map[string]*shard{}
	for _, name := range index.Files() {
		if opened[name], err = f.add(filepath.Join(filepath.Dir(f.path), name)); err != nil {
			return fmt.Errorf("shard %s: %w", name, err)
		}
	}
	for name, file := range index {
		if _, present := opened[file].entries[name]; !present {
			return fmt.Errorf("the index puts tensor %q in %s, which lacks it", name, file)
		}
		f.holder[name] = opened[file]
	}
	return nil
}

func (f *File) orEmpty() *File {
	if f == nil {
		return &File{}
	}
	return f
}

// Names returns the names of the tensors, sorted.
func (f *File) Names() []string { return slices.Sorted(maps.Keys(f.orEmpty().holder)) }

// Has reports whether there is a tensor of that name.
func (f *File) Has(name string) bool { return f.orEmpty().holder[name] != nil }

// Metadata returns a copy of the text stored beside the tensors. Where shards share a key, the last one's value holds.
func (f *File) Metadata() map[string]string {
	metadata := map[string]string{}
	for _, s := range f.orEmpty().shards {
		maps.Copy(metadata, s.metadata)
	}
	return metadata
}

// Info returns a tensor's dtype and shape without reading it. A name that the file lacks is [oa.ErrArgument], and a
// dtype that oa lacks, such as F8_E4M3, is [oa.ErrUnsupported].
func (f *File) Info(name string) (oa.DType, []int, error) {
	dtype, record, err := f.find(name)
	if err != nil {
		return 0, nil, fmt.Errorf("safetensors.Info: %w", err)
	}
	return dtype, slices.Clone(record.Shape), nil
}

// Load reads one tensor onto an engine, in the dtype that the file has. It fails where [File.Info] does.
func (f *File) Load(e *oa.Engine, name string) (*oa.Matrix, error) {
	m, err := f.read(e, name)
	if err != nil {
		return nil, fmt.Errorf("safetensors.Load: %w", err)
	}
	return m, nil
}

func (f *File) find(name string) (oa.DType, entry, error) {
	if !f.Has(name) {
		return 0, entry{}, fmt.Errorf("%s: %w: there is no tensor %q", f.orEmpty().path, oa.ErrArgument, name)
	}
	record := f.holder[name].entries[name]
	dtype, known := dtypes[record.DType]
	if !known {
		return 0, entry{}, fmt.Errorf("%s: tensor %q has the %w dtype %q", f.path, name, oa.ErrUnsupported, record.DType)
	}
	return dtype, record, nil
}

func (f *File) read(e *oa.Engine, name string) (*oa.Matrix, error) {
	dtype, record, err := f.find(name)
	if err != nil {
		return nil, err
	}
	s := f.holder[name]
	data := io.NewSectionReader(s.file, s.dataStart+record.Offsets[0], record.Offsets[1]-record.Offsets[0])
	m, err := tensorfile.Read(e, dtype, record.Shape, data, false)
	if errors.Is(err, os.ErrClosed) {
		err = fmt.Errorf("the file is %w", oa.ErrClosed)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: tensor %q: %w", s.file.Name(), name, err)
	}
	return m, nil
}

// Close closes the files. A second call does nothing.
func (f *File) Close() error {
	if f == nil {
		return nil
	}
	var failures []error
	for _, s := range f.shards {
		if err := s.file.Close(); !errors.Is(err, os.ErrClosed) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}
