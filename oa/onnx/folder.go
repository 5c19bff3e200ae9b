package onnx

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

// folder opens a model's files, and no others.
type folder struct {
	model  string
	opened []*os.File
	known  map[string]graph.Source
}

func (f *folder) close() {
	for _, file := range f.opened {
		_ = file.Close() // it was only read
	}
}

func (f *folder) openModel() (graph.Source, error) { return f.source(f.model, os.Stat, os.Open) }

// source looks before it opens, since opening a pipe would wait for a writer.
func (f *folder) source(name string, stat func(string) (fs.FileInfo, error), open func(string) (*os.File, error)) (graph.Source, error) {
	info, err := stat(name)
	if err != nil {
		return graph.Source{}, err
	}
	if !info.Mode().IsRegular() {
		return graph.Source{}, graph.Invalid("%.200q is not a regular file", name)
	}
	file, err := open(name)
	if err != nil {
		return graph.Source{}, err
	}
	f.opened = append(f.opened, file)
	return graph.Source{ReaderAt: file, Size: info.Size()}, nil
}

func (f *folder) open(location string) (graph.Source, error) {
	name := filepath.Clean(filepath.FromSlash(location))
	if source, ok := f.known[name]; ok {
		return source, nil
	}
	if !filepath.IsLocal(name) {
		return graph.Source{}, graph.Invalid("its data, %.200q, is outside the model's folder", location)
	}
	dir, inner := filepath.Dir(f.model), name
	if blob, ok := f.blob(filepath.Join(dir, name)); ok {
		dir, inner = filepath.Split(blob)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return graph.Source{}, err
	}
	defer root.Close()
	source, err := f.source(inner, root.Stat, root.Open)
	if err != nil {
		return graph.Source{}, err
	}
	if f.known == nil {
		f.known = map[string]graph.Source{}
	}
	f.known[name] = source
	return source, nil
}

// blob follows a link in Hugging Face's cache, where a model in REPO/snapshots and its data both lie in REPO/blobs.
func (f *folder) blob(path string) (string, bool) {
	model, err := realPath(f.model)
	dir, dirErr := realPath(filepath.Dir(f.model))
	target, targetErr := realPath(path)
	if err != nil || dirErr != nil || targetErr != nil {
		return "", false
	}
	blobs := filepath.Dir(model)
	snapshots := filepath.Join(filepath.Dir(blobs), "snapshots") + string(filepath.Separator)
	return target, filepath.Base(blobs) == "blobs" && strings.HasPrefix(dir, snapshots) && filepath.Dir(target) == blobs
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}
