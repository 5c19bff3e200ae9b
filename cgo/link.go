package cgo

// An archive that `make build` wrote into local/ wins over the committed one. The tag scoria_source asks instead for a
// libscoria.a that was built from source and installed where the linker looks.

/*
#cgo LDFLAGS: -L${SRCDIR}/local -L${SRCDIR}
#cgo amd64,!scoria_source LDFLAGS: -lscoria_linux_amd64
#cgo arm64,!scoria_source LDFLAGS: -lscoria_linux_arm64
#cgo !amd64,!arm64 scoria_source LDFLAGS: -lscoria
#cgo LDFLAGS: -lm -ldl -lpthread
#cgo scoria_source CFLAGS: -DSCORIA_SOURCE

#include "link.h"
*/
import "C"
