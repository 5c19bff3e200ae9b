//go:build cgo && (scoria_source || (linux && (amd64 || arm64)) || (windows && amd64) || (darwin && arm64))

package cgo

/*
#ifdef __ELF__
// Here scoria.h declares its functions weak, so that a library of another version links and can be refused in plain
// words. Weak names alone would not draw the library out of its archive.
__asm__(".globl scoria_devices");
#endif
extern const char scoria_headers[];
static const char* library_headers(void) { return scoria_headers; }
*/
import "C"

import (
	"slices"
	"strings"
	"sync"

	"github.com/scoria-ml/scoria/native/include"
)

const mismatch = "Scoria's core library was built from another version than this Go code: their C headers or op lists " +
	"differ. In a checkout, run `make build`, or delete cgo/local and cgo/local_hash.go. " +
	"With -tags scoria_source, build and install the library again, then relink with `go build -a`"

// libraryMatches reports whether the linked library was built from the headers that this package was.
var libraryMatches = sync.OnceValue(func() bool {
	var ours strings.Builder
	files, _ := include.Headers.ReadDir(".")
	for _, file := range files {
		text, _ := include.Headers.ReadFile(file.Name())
		ours.Write(text)
	}
	return slices.Equal(words(ours.String()), words(C.GoString(C.library_headers())))
})

// words splits C source at white space, and leaves out its line comments.
func words(source string) (all []string) {
	for line := range strings.Lines(source) {
		code, _, _ := strings.Cut(line, "//")
		all = append(all, strings.Fields(code)...)
	}
	return all
}
