// Command gopeers runs the matrix products of bench/compare.py in other Go libraries. It is a module of its own, so
// that Scoria's users do not inherit them.
//
// Usage: gopeers gonum|gomlx. Build it with GOEXPERIMENT=simd, which GoMLX's AVX-512 kernel needs.
package main

import (
	"errors"
	"log"
	"os"
	"runtime/debug"
	"strings"

	"github.com/scoria-ml/scoria/internal/worker"
)

// peer is a library that can multiply a [m,k] matrix by the transpose of an [n,k] one.
type peer struct {
	title, module string
	product       func(a, b worker.Tensor) (worker.Job, error)
}

var peers = map[string]peer{
	"gonum": {"gonum", "gonum.org/v1/gonum", gonumProduct},
	"gomlx": {"GoMLX", "github.com/gomlx/gomlx", gomlxProduct},
}

func (p peer) Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == p.module {
				return p.title + " " + module.Version
			}
		}
	}
	return p.title
}

func (p peer) Load(workload, folder string) (worker.Job, error) {
	if !strings.HasPrefix(workload, "gem") {
		return nil, errors.ErrUnsupported
	}
	inputs, err := worker.ReadInputs(folder)
	if err != nil {
		return nil, err
	}
	return p.product(inputs[0], inputs[1])
}

func main() {
	log.SetFlags(0)
	chosen, ok := peers[os.Args[len(os.Args)-1]]
	if !ok {
		log.Fatal("usage: gopeers gonum|gomlx")
	}
	if err := worker.Serve(chosen, os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}
