//go:build linux

// Package heap reaches the C++ heap of a sanitized core, which tests/safety/native/heap.cc replaces.
package heap

/*
#include <stdint.h>

__attribute__((weak)) int64_t scoria_heap_inject_faults(int64_t spared, int64_t refused);
__attribute__((weak)) int64_t scoria_heap_blocks(void);

static int watched(void) { return scoria_heap_blocks != 0; }
*/
import "C"

// Watched reports whether the core is a sanitized one. Only then may the other functions be called.
func Watched() bool { return C.watched() != 0 }

// InjectFaults makes the next requests fail, after sparing some. It returns the requests since it was last called.
func InjectFaults(spared, refused int) int {
	return int(C.scoria_heap_inject_faults(C.int64_t(spared), C.int64_t(refused)))
}

// Blocks returns how many allocations are in use.
func Blocks() int { return int(C.scoria_heap_blocks()) }
