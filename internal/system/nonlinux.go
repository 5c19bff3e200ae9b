//go:build !linux

package system

import (
	"errors"
	"os"
)

// AllowedCPUs returns the empty set, which stands for all of them.
func AllowedCPUs() CPUSet { return CPUSet{} }

// OpenUnnamed fails: only Linux has files without a name.
func OpenUnnamed(string) (*os.File, error) { return nil, errors.ErrUnsupported }

// Name fails, as OpenUnnamed does.
func Name(*os.File, string) error { return errors.ErrUnsupported }
