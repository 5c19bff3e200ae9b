//go:build !linux && !darwin && !windows

package system

// TotalMemory returns 0, for unknown.
func TotalMemory() uint64 { return 0 }
