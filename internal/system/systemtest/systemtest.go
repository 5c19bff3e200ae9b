// Package systemtest skips tests that need what a system lacks.
package systemtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// NeedSignals skips a test that sends a signal to another process.
func NeedSignals(t testing.TB) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send a signal to one process")
	}
}

// MakesLinks reports whether symbolic links can be made. Wine claims to make them, and does not.
func MakesLinks(t testing.TB) bool {
	link := filepath.Join(t.TempDir(), "link")
	_ = os.Symlink("target", link)
	_, err := os.Readlink(link)
	return err == nil
}

// NeedLinks skips a test that makes symbolic links.
func NeedLinks(t testing.TB) {
	t.Helper()
	if runtime.GOOS == "windows" && !MakesLinks(t) {
		t.Skip("symbolic links cannot be made here")
	}
}

// NeedGo skips a test that runs the go command, under an emulator of Windows that has none.
func NeedGo(t testing.TB) {
	t.Helper()
	if _, err := exec.LookPath("go"); err != nil && runtime.GOOS == "windows" {
		t.Skip(err)
	}
}
