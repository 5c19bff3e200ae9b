package gguf

import (
	"fmt"
	"path/filepath"
	"strings"
)

const (
	partKey    = "split.no" // from 0, where the names of files count from 1
	partsKey   = "split.count"
	tensorsKey = "split.tensors.count"
)

// A split is what a part says about the whole.
type split struct {
	part, parts uint16
	tensors     int32
}

// takeSplit removes the keys of splitting. A file that was never split, or was merged again, has one part.
func takeSplit(metadata map[string]any) (split, error) {
	if metadata[partsKey] == nil {
		return split{parts: 1}, nil
	}
	part, ok1 := metadata[partKey].(uint16)
	parts, ok2 := metadata[partsKey].(uint16)
	tensors, ok3 := metadata[tensorsKey].(int32)
	for _, key := range []string{partKey, partsKey, tensorsKey} {
		delete(metadata, key)
	}
	if ok2 && parts <= 1 {
		return split{parts: 1}, nil
	}
	if !ok1 || !ok2 || !ok3 || part >= parts {
		return split{}, fmt.Errorf("the file is damaged: %s, %s and %s do not describe a part", partKey, partsKey, tensorsKey)
	}
	return split{part, parts, tensors}, nil
}

func (s split) suffix() string { return fmt.Sprintf("-%05d-of-%05d.gguf", s.part+1, s.parts) }

func (f *File) open(path string) error {
	file, h, err := readPart(path)
	if err != nil {
		return err
	}
	s, err := takeSplit(h.metadata)
	if s.parts == 1 {
		return f.add(file, h)
	}
	_ = file.Close() // it is opened again in its turn
	if err != nil {
		return err
	}
	stem, named := strings.CutSuffix(path, s.suffix())
	if !named {
		return fmt.Errorf("it is a part of a split file, whose name must end in %s for the others to be found", s.suffix())
	}
	for s.part = 0; s.part < s.parts; s.part++ {
		if err := f.addPart(stem+s.suffix(), s); err != nil {
			return fmt.Errorf("part %s: %w", filepath.Base(stem+s.suffix()), err)
		}
	}
	if len(f.names) != int(s.tensors) {
		return fmt.Errorf("its parts hold %d tensors, and %s is %d", len(f.names), tensorsKey, s.tensors)
	}
	return nil
}

func (f *File) addPart(path string, want split) error {
	file, h, err := readPart(path)
	if err != nil {
		return err
	}
	if got, err := takeSplit(h.metadata); err != nil || got != want {
		_ = file.Close()
		return fmt.Errorf("it is not part %d of %d of a file with %d tensors", want.part+1, want.parts, want.tensors)
	}
	return f.add(file, h)
}
