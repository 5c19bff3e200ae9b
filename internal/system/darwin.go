//go:build darwin

package system

import "golang.org/x/sys/unix"

// TotalMemory returns the bytes of the machine's memory, or 0 if that is unknown.
func TotalMemory() uint64 {
	bytes, _ := unix.SysctlUint64("hw.memsize")
	return bytes
}
