//go:build !mpi

package mpicomm

import (
	"fmt"
	"time"

	"github.com/scoria-ml/scoria/internal/abi"
)

func open(time.Duration) (transport, error) {
	return nil, fmt.Errorf("%w: this program was built without MPI; install libopenmpi-dev and build it with -tags mpi", abi.ErrUnsupported)
}
