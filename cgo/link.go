//go:build cgo && (scoria_source || (linux && (amd64 || arm64)) || (windows && amd64) || (darwin && arm64))

package cgo

// An archive that `make build` wrote into local/ wins over the committed one. That is for Linux alone, as Apple's linker
// warns of a missing folder. The tag scoria_source asks instead for a libscoria.a that was built from source and installed
// where the linker looks. On Windows, the threads' library is named in full, or the program would need its DLL.

/*
#cgo linux LDFLAGS: -L${SRCDIR}/local
#cgo LDFLAGS: -L${SRCDIR}
#cgo linux,amd64,!scoria_source LDFLAGS: -lscoria_linux_amd64
#cgo linux,arm64,!scoria_source LDFLAGS: -lscoria_linux_arm64
#cgo windows,!scoria_source LDFLAGS: -lscoria_windows_amd64
#cgo darwin,!scoria_source LDFLAGS: -lscoria_darwin_arm64
#cgo scoria_source LDFLAGS: -lscoria
#cgo linux LDFLAGS: -lm -ldl -lpthread
#cgo windows LDFLAGS: -l:libwinpthread.a
#cgo darwin LDFLAGS: -lc++
#cgo scoria_source CFLAGS: -DSCORIA_SOURCE

#include "link.h"
*/
import "C"
