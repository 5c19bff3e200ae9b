// Package filelock keeps processes from working on the same files at once. Its locks exclude those of Python's filelock
// as huggingface_hub takes them, and a process that dies leaves none that would stop another for good.
package filelock

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/scoria-ml/scoria/internal/system"
)

// ErrHeld says that someone else has the lock.
var ErrHeld = errors.New("another process holds the lock")

// Lock is a lock that is held.
type Lock struct {
	path    string
	release func()
}

// tryFlock is replaced by tests, whose file system has flock.
var tryFlock = (*flock.Flock).TryLock

// Try takes the lock of that path, which it creates, or fails with ErrHeld.
func Try(path string) (*Lock, error) {
	for {
		lock := flock.New(path, flock.SetPermissions(0o666))
		var taken bool
		err := system.WhenFree(func() (err error) {
			taken, err = tryFlock(lock)
			return err
		})
		switch {
		case errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.ENOLCK): // as on some clusters' file systems
			return trySoft(path)
		case err != nil:
			return nil, err
		case !taken:
			return nil, ErrHeld
		}
		release := func() { _ = lock.Close() }
		locked, err := lock.Stat()
		if err != nil {
			release()
			return nil, err
		}
		// The last holder may have removed the file after it was opened here.
		if named, err := os.Stat(path); err == nil && os.SameFile(locked, named) {
			return &Lock{path, release}, nil
		}
		release()
	}
}

// Wait is Try that waits for its turn.
func Wait(ctx context.Context, path string) (*Lock, error) {
	for {
		if lock, err := Try(path); !errors.Is(err, ErrHeld) {
			return lock, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Release gives the lock up, and leaves its file.
func (l *Lock) Release() { l.release() }

// Remove gives the lock up, and removes its file.
func (l *Lock) Remove() {
	if system.RemovesOpenFiles {
		defer l.release()
	} else {
		l.release() // and if another has opened the file by now, it stays
	}
	_ = os.Remove(l.path) // one that stays locks nothing
}
