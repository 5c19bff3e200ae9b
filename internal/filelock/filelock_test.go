package filelock

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

func failFlock(t *testing.T, err error) {
	working := tryFlock
	t.Cleanup(func() { tryFlock = working })
	tryFlock = func(*flock.Flock) (bool, error) { return false, err }
}

func TestOneHolderAtATime(t *testing.T) {
	for _, failure := range []error{nil, syscall.ENOSYS, syscall.EOPNOTSUPP, syscall.ENOLCK} {
		if failure != nil {
			failFlock(t, failure)
		}
		dir := t.TempDir()
		path := filepath.Join(dir, "lock")
		first, err := Try(path)
		if err != nil {
			t.Fatal(failure, err)
		}
		if _, err := Try(path); !errors.Is(err, ErrHeld) {
			t.Errorf("%v: a second Try gave %v", failure, err)
		}
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := Wait(ended, path); !errors.Is(err, context.Canceled) {
			t.Errorf("%v: a cancelled Wait gave %v", failure, err)
		}
		go first.Release()
		second, err := Wait(t.Context(), path)
		if err != nil {
			t.Fatal(failure, err)
		}
		second.Remove()
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("%v: it left %v", failure, left)
		}
	}
}

func TestAbandonedSoftLocksAreTaken(t *testing.T) {
	failFlock(t, syscall.ENOSYS)
	host, _ := os.Hostname()
	for _, c := range []struct {
		holder string
		age    time.Duration
		want   error
	}{
		{fmt.Sprintf("%d\n%s\n", math.MaxInt32, host), 0, nil},
		{fmt.Sprintf("%d\nanother-machine\n", math.MaxInt32), 0, ErrHeld},
		{"1\nanother-machine\n", time.Hour, nil},
		{"", 0, ErrHeld},
	} {
		path, touched := filepath.Join(t.TempDir(), "lock"), time.Now().Add(-c.age)
		if err := errors.Join(os.WriteFile(path+".soft", []byte(c.holder), 0o600), os.Chtimes(path+".soft", touched, touched)); err != nil {
			t.Fatal(err)
		}
		lock, err := Try(path)
		if !errors.Is(err, c.want) {
			t.Errorf("held by %q for %v: got %v", c.holder, c.age, err)
		}
		if err == nil {
			lock.Release()
		}
	}
}
