package oa

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// ScaleOp says how an epilogue applies a scale.
type ScaleOp uint8

// The ways to apply a scale.
const (
	ScaleMultiply ScaleOp = iota
	ScaleDivide
)

// String returns "Multiply" or "Divide".
func (op ScaleOp) String() string {
	switch op {
	case ScaleMultiply:
		return "Multiply"
	case ScaleDivide:
		return "Divide"
	}
	return "ScaleOp(" + strconv.Itoa(int(op)) + ")"
}

// MatmulEpilogue is work done on each element of a product before it is stored, in the order of the fields. A nil
// field is skipped. Start from [NoopEpilogue].
type MatmulEpilogue struct {
	Alpha, Beta                     float64  // product*Alpha + Beta; Alpha must not be 0, so a literal cannot erase the product
	RowScale, ColScale              *Matrix  // of lengths M and N
	RowOp, ColOp                    ScaleOp  // how each scale is applied
	ClampMin, ClampMax, PowExponent *float64 // bounds, then a power
	DiagOutput                      *Matrix  // of length min(M, N); receives the result's diagonal
}

// NoopEpilogue returns the epilogue that leaves a product as it is.
func NoopEpilogue() MatmulEpilogue { return MatmulEpilogue{Alpha: 1} }

// MatMulNTEpilogue is [MatMulNT] and the epilogue, in one kernel.
func MatMulNTEpilogue(a, b *Matrix, epilogue MatmulEpilogue) (*Matrix, error) {
	const name = "oa.MatMulNTEpilogue"
	e := &epilogue
	var refusal error
	switch {
	case e.Alpha == 0:
		refusal = tensor.Errorf(ErrArgument, name, "Alpha is 0, which would erase the product: start from NoopEpilogue()")
	case e.RowOp > ScaleDivide || e.ColOp > ScaleDivide:
		refusal = tensor.Errorf(ErrArgument, name, "unknown scale op: RowOp %v, ColOp %v", e.RowOp, e.ColOp)
	}
	inputs := present([]*Matrix{a, b}, e.RowScale, e.ColScale, e.DiagOutput)
	if refusal != nil {
		return nil, tensor.FirstError(name, cores(inputs), refusal)
	}
	mode := func(scale *Matrix, op ScaleOp) int { return tensor.Flag(scale != nil) * (1 + int(op)) }
	args := tensor.Reals(e.Alpha, e.Beta).And(mode(e.RowScale, e.RowOp), mode(e.ColScale, e.ColOp))
	for _, option := range e.options() {
		args = args.And(tensor.Flag(*option != nil))
		if *option != nil {
			args.Reals = append(args.Reals, **option)
		}
	}
	return apply(name, abi.OpMatMulNTEpilogue, args.And(tensor.Flag(e.DiagOutput != nil)), inputs...)
}

func (e *MatmulEpilogue) options() [3]**float64 {
	return [...]**float64{&e.ClampMin, &e.ClampMax, &e.PowExponent}
}

// IsNoop reports whether the epilogue does nothing.
func (e MatmulEpilogue) IsNoop() bool {
	e.RowOp, e.ColOp = ScaleMultiply, ScaleMultiply
	return e == NoopEpilogue()
}

// Clone returns a copy with numbers of its own. It refers to the same matrices.
func (e MatmulEpilogue) Clone() MatmulEpilogue {
	for _, option := range e.options() {
		if *option != nil {
			*option = new(**option)
		}
	}
	return e
}

// Equal reports whether two epilogues have equal numbers and ops, and refer to the same matrices.
func (e MatmulEpilogue) Equal(other MatmulEpilogue) bool {
	theirs := other.options()
	for i, ours := range e.options() {
		if *ours != nil && *theirs[i] != nil {
			if **ours != **theirs[i] {
				return false
			}
			*ours = *theirs[i]
		}
	}
	return e == other
}

// String lists Alpha, Beta and the other fields that are set. It reads no matrix.
func (e MatmulEpilogue) String() string {
	var s strings.Builder
	fmt.Fprintf(&s, "MatmulEpilogue{Alpha: %v, Beta: %v", e.Alpha, e.Beta)
	if e.RowScale != nil {
		fmt.Fprintf(&s, ", RowScale: %v, RowOp: %v", e.RowScale.Shape(), e.RowOp)
	}
	if e.ColScale != nil {
		fmt.Fprintf(&s, ", ColScale: %v, ColOp: %v", e.ColScale.Shape(), e.ColOp)
	}
	for i, field := range [...]string{"ClampMin", "ClampMax", "PowExponent"} {
		if option := *e.options()[i]; option != nil {
			fmt.Fprintf(&s, ", %s: %v", field, *option)
		}
	}
	if e.DiagOutput != nil {
		fmt.Fprintf(&s, ", DiagOutput: %v", e.DiagOutput.Shape())
	}
	return s.String() + "}"
}
