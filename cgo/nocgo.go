//go:build !(cgo && (scoria_source || (linux && (amd64 || arm64)) || (windows && amd64) || (darwin && arm64)))

package cgo

import (
	"runtime"

	"github.com/scoria-ml/scoria/internal/abi"
)

// refuse answers every call of a program that was built without the core.
func refuse(c *abi.Call) abi.Status {
	const platform = runtime.GOOS + "/" + runtime.GOARCH
	switch platform {
	case "linux/amd64", "linux/arm64", "windows/amd64", "darwin/arm64":
		copy(c.Message[:], "this program was built without cgo, which Scoria needs: install a C compiler (gcc on Linux, "+
			"MinGW-w64 on Windows, Xcode's command-line tools on macOS), and build it again with CGO_ENABLED=1. "+
			"To cross-compile, also set CC to a compiler for "+platform)
	default:
		copy(c.Message[:], "Scoria is prebuilt for linux/amd64, linux/arm64, windows/amd64 and darwin/arm64, but not for "+
			platform+". On other 64-bit Linux, build its core with CMake, then use CGO_ENABLED=1 and -tags scoria_source: "+
			"see docs/install.md in the module")
	}
	return abi.Unsupported
}
