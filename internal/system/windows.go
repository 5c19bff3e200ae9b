//go:build windows

package system

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// RemovesOpenFiles says whether a file can be removed or replaced while it is open or mapped.
const RemovesOpenFiles = false

// Windows also denies access to a file that is open, or whose removal is under way.
func isBusy(err error) bool {
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
}

// HasEnded reports whether this machine surely has no process of that number.
func HasEnded(pid int) bool {
	process, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(pid))
	if err != nil {
		return errors.Is(err, windows.ERROR_INVALID_PARAMETER)
	}
	defer windows.CloseHandle(process)
	state, _ := windows.WaitForSingleObject(process, 0)
	return state == windows.WAIT_OBJECT_0
}

// TotalMemory returns the bytes of the machine's memory, or 0 if that is unknown.
func TotalMemory() uint64 {
	status := struct { // MEMORYSTATUSEX
		size, load uint32
		total      uint64
		_          [6]uint64
	}{size: 64}
	_, _, _ = windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx").Call(uintptr(unsafe.Pointer(&status)))
	return status.total
}

// ObeyEscapes makes a terminal act on escape sequences, and returns the function that undoes that.
func ObeyEscapes(terminal *os.File) (restore func()) {
	console, mode := windows.Handle(terminal.Fd()), uint32(0)
	if windows.GetConsoleMode(console, &mode) != nil {
		return func() {}
	}
	_ = windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING)
	return func() { _ = windows.SetConsoleMode(console, mode) }
}
