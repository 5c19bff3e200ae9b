package oa

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"weak"

	"github.com/scoria-ml/scoria/internal/tensor"
)

type epilogueJSON struct {
	Alpha       *float64   `json:"alpha"`
	Beta        *float64   `json:"beta"`
	RowScale    *reference `json:"row_scale"`
	ColScale    *reference `json:"col_scale"`
	RowOp       ScaleOp    `json:"row_op"`
	ColOp       ScaleOp    `json:"col_op"`
	ClampMin    *float64   `json:"clamp_min"`
	ClampMax    *float64   `json:"clamp_max"`
	PowExponent *float64   `json:"pow_exponent"`
	DiagOutput  *reference `json:"diag_output"`
}

// MarshalJSON writes a matrix as a reference, which means something only in this process and while the matrix lives.
func (e MatmulEpilogue) MarshalJSON() ([]byte, error) {
	for _, m := range present(nil, e.RowScale, e.ColScale, e.DiagOutput) {
		if err := m.core().Check("oa.MatmulEpilogue.MarshalJSON"); err != nil {
			return nil, err
		}
	}
	return json.Marshal(epilogueJSON{
		&e.Alpha, &e.Beta, refer(e.RowScale), refer(e.ColScale), e.RowOp, e.ColOp,
		e.ClampMin, e.ClampMax, e.PowExponent, refer(e.DiagOutput),
	})
}

// UnmarshalJSON reads what MarshalJSON wrote. It needs alpha and beta, and changes nothing if it fails.
func (e *MatmulEpilogue) UnmarshalJSON(data []byte) error {
	const name = "oa.MatmulEpilogue.UnmarshalJSON"
	if string(bytes.TrimSpace(data)) == "null" {
		return nil
	}
	var j epilogueJSON
	if err := json.Unmarshal(data, &j); err != nil {
		return tensor.Errorf(ErrArgument, name, "%v", err)
	}
	if e == nil || j.Alpha == nil || j.Beta == nil {
		return tensor.Errorf(ErrArgument, name, "alpha and beta must be given, for an epilogue that is not nil")
	}
	var found [3]*Matrix
	for i, r := range [...]*reference{j.RowScale, j.ColScale, j.DiagOutput} {
		if found[i] = r.resolve(); r != nil && found[i] == nil {
			return tensor.Errorf(ErrArgument, name, "this process has no live tensor of shape %v with buffer_id %d on device %d",
				r.Shape, r.Buffer, r.Device)
		}
	}
	*e = MatmulEpilogue{
		*j.Alpha, *j.Beta, found[0], found[1], j.RowOp, j.ColOp, j.ClampMin, j.ClampMax, j.PowExponent, found[2],
	}
	return nil
}

// MarshalText returns "Multiply" or "Divide".
func (op ScaleOp) MarshalText() ([]byte, error) {
	if op > ScaleDivide {
		return nil, tensor.Errorf(ErrArgument, "oa.ScaleOp", "unknown scale op %d", op)
	}
	return []byte(op.String()), nil
}

// UnmarshalText reads "Multiply" or "Divide".
func (op *ScaleOp) UnmarshalText(text []byte) error {
	for _, known := range [...]ScaleOp{ScaleMultiply, ScaleDivide} {
		if op != nil && string(text) == known.String() {
			*op = known
			return nil
		}
	}
	return tensor.Errorf(ErrArgument, "oa.ScaleOp", `unknown scale op %q: use "Multiply" or "Divide"`, text)
}

// reference is a matrix in JSON.
type reference struct {
	Shape  []int  `json:"shape"`
	Device int    `json:"device_id"`
	Buffer uint64 `json:"buffer_id"`
}

// referenced holds the matrices that JSON has named, without keeping them alive.
var referenced = struct {
	sync.Mutex
	ids      map[weak.Pointer[Matrix]]uint64
	matrices map[uint64]weak.Pointer[Matrix]
	lastID   uint64
}{
	ids:      map[weak.Pointer[Matrix]]uint64{},
	matrices: map[uint64]weak.Pointer[Matrix]{},
	// Another process's ids must not name our matrices, and a float64 must hold an id exactly.
	lastID: rand.Uint64N(1 << 52),
}

func refer(m *Matrix) *reference {
	if m == nil {
		return nil
	}
	referenced.Lock()
	defer referenced.Unlock()
	pointer := weak.Make(m)
	if referenced.ids[pointer] == 0 {
		referenced.lastID++
		referenced.ids[pointer], referenced.matrices[referenced.lastID] = referenced.lastID, pointer
		runtime.AddCleanup(m, forget, pointer)
	}
	return &reference{m.Shape(), m.Device().info.Index, referenced.ids[pointer]}
}

func forget(pointer weak.Pointer[Matrix]) {
	referenced.Lock()
	defer referenced.Unlock()
	delete(referenced.matrices, referenced.ids[pointer])
	delete(referenced.ids, pointer)
}

func (r *reference) resolve() *Matrix {
	if r == nil {
		return nil
	}
	referenced.Lock()
	defer referenced.Unlock()
	m := referenced.matrices[r.Buffer].Value()
	if !m.core().Usable() || !slices.Equal(m.Shape(), r.Shape) || m.Device().info.Index != r.Device {
		return nil
	}
	return m
}
