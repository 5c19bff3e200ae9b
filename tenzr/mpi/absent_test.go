//go:build !mpi

package mpi_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr/mpi"
)

func TestWithoutTheTag(t *testing.T) {
	world, err := mpi.Init()
	if !errors.Is(err, oa.ErrUnsupported) || !strings.Contains(err.Error(), "-tags mpi") {
		t.Error(err)
	}
	_, noEngine := world.NewEngine()
	_, noMesh := world.NewMesh(nil, nil, nil)
	_, noLimit := mpi.Init(mpi.WithTimeout(0))
	_, noOption := mpi.Init(nil)
	for _, err := range []error{noEngine, noMesh, noLimit, noOption} {
		if !errors.Is(err, oa.ErrArgument) {
			t.Errorf("got %v, want ErrArgument", err)
		}
	}
	if world.Rank() != 0 || world.Size() != 0 || world.Close() != nil {
		t.Error("a nil world has ranks")
	}
}
