package tensorfile

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/scoria-ml/scoria/internal/filelock"
	"github.com/scoria-ml/scoria/internal/system"
)

// openUnnamed opens a file that vanishes with the process. Tests replace it, to stand for a file system without them.
var openUnnamed = system.OpenUnnamed

// Replace gives the path what write writes, or on any failure leaves it as it was. The new file has no name while it is
// written, so a process that is killed leaves nothing. Where the file system needs a name, and in the instant before the
// renaming, it has one that follows from the path, so that the next Replace clears what was left.
func Replace(path string, write func(w io.Writer) error) error {
	existing, err := os.Stat(path)
	if err == nil && !existing.Mode().IsRegular() {
		return errors.New("it exists and is not a regular file")
	}
	dir, name := filepath.Split(path) // cleaning it would misread ".." after a link
	pending := fmt.Sprintf("%s.scoria-pending-%.8x", dir, sha256.Sum256([]byte(name)))
	unnamed, err := openUnnamed(dir + ".")
	if err == nil {
		defer unnamed.Close()
		if err := fill(unnamed, existing, write); err != nil {
			return err
		}
	}
	lock, err := filelock.Wait(context.Background(), pending+".lock")
	if err != nil {
		return cannotCreate(err)
	}
	defer lock.Remove()
	_ = os.Remove(pending) // if one stays, making the new one fails
	if unnamed == nil || system.Name(unnamed, pending) != nil {
		err = writeNamed(pending, existing, unnamed, write)
	}
	if err == nil {
		err = system.Rename(pending, path)
	}
	if err != nil {
		_ = os.Remove(pending) // the failure is the error to report
	}
	return err
}

// WriteFile is Replace for bytes at hand.
func WriteFile(path string, data []byte) error {
	return Replace(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// writeNamed copies the unnamed file if there is one, since write may be called only once.
func writeNamed(path string, like os.FileInfo, unnamed *os.File, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return cannotCreate(err)
	}
	if unnamed != nil {
		write = func(w io.Writer) error {
			_, err := io.Copy(w, io.NewSectionReader(unnamed, 0, math.MaxInt64))
			return err
		}
	}
	err = fill(file, like, write)
	return cmp.Or(err, withoutPath(file.Close()))
}

// fill writes a file through to the disk, with the permissions of the one that it will replace, if any.
func fill(file *os.File, like os.FileInfo, write func(io.Writer) error) error {
	if like != nil {
		_ = file.Chmod(like.Mode().Perm()) // some file systems have no permissions
	}
	buffered := bufio.NewWriterSize(file, 1<<16)
	if err := write(buffered); err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil {
		return withoutPath(err)
	}
	return withoutPath(file.Sync())
}

func cannotCreate(err error) error {
	return fmt.Errorf("cannot create a file in its folder: %w", withoutPath(err))
}
