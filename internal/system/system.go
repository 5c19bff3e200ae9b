// Package system holds all that Scoria's Go code does differently on Linux, macOS and Windows. The core's counterpart is
// native/os. Locks are in filelock, and files that are replaced whole in tensorfile; both stand on this.
package system

import (
	"os"
	"time"
)

// Rename is os.Rename, but waits a moment for a file that is busy.
func Rename(from, to string) error {
	return WhenFree(func() error { return os.Rename(from, to) })
}

// WhenFree repeats a step, for up to two seconds, while it fails because a file is open elsewhere. That happens only on
// Windows, where virus scanners and indexers look at each new file.
func WhenFree(step func() error) error {
	err := step()
	for pause := time.Millisecond; isBusy(err) && pause < 2*time.Second; pause *= 2 {
		time.Sleep(pause)
		err = step()
	}
	return err
}

// CPUSet has a bit for each of a machine's CPUs.
type CPUSet [16]uint64
