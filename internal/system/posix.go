//go:build !windows

package system

import (
	"errors"
	"os"
	"syscall"
)

// RemovesOpenFiles says whether a file can be removed or replaced while it is open or mapped.
const RemovesOpenFiles = true

func isBusy(error) bool { return false }

// HasEnded reports whether this machine surely has no process of that number.
func HasEnded(pid int) bool { return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }

// ObeyEscapes makes a terminal act on escape sequences, and returns the function that undoes that.
func ObeyEscapes(*os.File) (restore func()) { return func() {} }
