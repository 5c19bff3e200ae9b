//go:build !cgo || !linux

package heap

// Watched is false: the sanitizers are used only on Linux.
func Watched() bool { return false }

// InjectFaults may not be called.
func InjectFaults(int, int) int { return 0 }

// Blocks may not be called.
func Blocks() int { return 0 }
