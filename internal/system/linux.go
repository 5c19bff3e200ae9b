//go:build linux

package system

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// TotalMemory returns the bytes of the machine's memory, or 0 if that is unknown.
func TotalMemory() uint64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info)                          // it stays zero
	return uint64(info.Totalram) * uint64(info.Unit) //nolint:unconvert // narrower on 32-bit systems
}

// AllowedCPUs returns those that the process may run on. An empty set stands for all of them.
func AllowedCPUs() (allowed CPUSet) {
	var set unix.CPUSet
	_ = unix.SchedGetaffinity(os.Getpid(), &set) // this fails on a machine with more CPUs than a set holds
	for cpu := range 64 * len(allowed) {
		if set.IsSet(cpu) {
			allowed[cpu/64] |= 1 << (cpu % 64)
		}
	}
	return allowed
}

// OpenUnnamed opens a new file in a folder, which vanishes with the process unless it is given a Name.
func OpenUnnamed(folder string) (*os.File, error) {
	return os.OpenFile(folder, os.O_RDWR|unix.O_TMPFILE, 0o666)
}

// Name gives a path to a file of OpenUnnamed.
func Name(unnamed *os.File, path string) error {
	return unix.Linkat(unix.AT_FDCWD, fmt.Sprintf("/proc/self/fd/%d", unnamed.Fd()), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
}
