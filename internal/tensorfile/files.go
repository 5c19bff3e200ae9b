package tensorfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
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

// Replace gives the path what write writes, or on any failure leaves it as it was.
func Replace(path string, write func(w io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New("it exists and is not a regular file")
	}
	pending, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return fmt.Errorf("cannot create a file in its folder: %w", withoutPath(err))
	}
	defer pending.Cleanup() //nolint:errcheck // it acts only after a failure, which is the error to report
	buffered := bufio.NewWriterSize(pending, 1<<16)
	if err := write(buffered); err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil {
		return withoutPath(err)
	}
	return pending.CloseAtomicallyReplace()
}

// withoutPath drops the path from an error of package os, since callers name the file themselves.
func withoutPath(err error) error {
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		return failure.Err
	}
	return err
}
