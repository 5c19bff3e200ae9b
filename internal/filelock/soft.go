package filelock

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/scoria-ml/scoria/internal/system"
)

// The holder of a soft lock touches it, since another machine cannot ask whether the holder lives.
const (
	touchInterval  = 10 * time.Second
	abandonedAfter = 5 * time.Minute
)

// trySoft locks by creating a file that names its holder.
func trySoft(path string) (*Lock, error) {
	marker := path + ".soft"
	host, _ := os.Hostname()
	if isAbandoned(marker, host) {
		_ = os.Remove(marker) // a failure shows as ErrHeld
	}
	var file *os.File
	err := system.WhenFree(func() (err error) {
		file, err = os.OpenFile(marker, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		return err
	})
	if errors.Is(err, fs.ErrExist) {
		return nil, ErrHeld
	} else if err != nil {
		return nil, err
	}
	_, err = fmt.Fprintf(file, "%d\n%s\n", os.Getpid(), host)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, errors.Join(err, os.Remove(marker))
	}
	released := make(chan struct{})
	go func() {
		for {
			select {
			case <-released:
				return
			case now := <-time.After(touchInterval):
				_ = os.Chtimes(marker, now, now) // the next touch may succeed
			}
		}
	}()
	return &Lock{path, func() {
		close(released)
		// A waiter may be reading it. One that stays counts as abandoned.
		_ = system.WhenFree(func() error { return os.Remove(marker) })
	}}, nil
}

func isAbandoned(marker, host string) bool {
	contents, _ := os.ReadFile(marker)
	var pid int
	var holderHost string
	if _, err := fmt.Sscan(string(contents), &pid, &holderHost); err == nil && holderHost == host && pid > 0 {
		if system.HasEnded(pid) {
			return true
		}
	}
	info, err := os.Stat(marker)
	return err == nil && time.Since(info.ModTime()) > abandonedAfter
}
