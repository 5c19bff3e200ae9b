package tensorfile

import (
	"errors"
	"os"
)

// Open opens a regular file and returns its size. A pipe has no size to check claims against, and opening one blocks.
func Open(path string) (*os.File, int64, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, 0, errors.New("it is a folder, not a file")
	} else if err == nil && !info.Mode().IsRegular() {
		return nil, 0, errors.New("it is not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, withoutPath(err)
	}
	info, err := file.Stat()
	if err != nil {
		return nil, 0, errors.Join(withoutPath(err), file.Close())
	}
	return file, info.Size(), nil
}

// withoutPath drops the path from an error of package os, since callers name the file themselves.
func withoutPath(err error) error {
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		return failure.Err
	}
	return err
}
