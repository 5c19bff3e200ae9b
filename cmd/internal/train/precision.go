package train

import (
	"fmt"
	"strings"

	"github.com/scoria-ml/scoria/oa"
)

// Precision is that of the factors of a training step's products. Weights, gradients and the optimiser's state are F32
// in either, and so are validation and sampling. It is a flag's value.
type Precision string

// The precisions.
const (
	F32  Precision = "f32"
	BF16 Precision = "bf16"
)

func (p Precision) String() string { return string(p) }

// Type names the value in a command's help.
func (Precision) Type() string { return "NAME" }

// Set takes a name in either case. [Config.Check] refuses an unknown one.
func (p *Precision) Set(name string) error {
	*p = Precision(strings.ToLower(name))
	return nil
}

func (p Precision) check() error {
	if p != F32 && p != BF16 {
		return fmt.Errorf("--precision must be %s or %s, got %q", F32, BF16, string(p))
	}
	return nil
}

func (p Precision) apply(f func() error) error {
	if p == BF16 {
		return oa.MixedPrecision(oa.BF16, f)
	}
	return f()
}
