package run

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// onHost runs a step whose inputs are all small and known. It returns nil unless the outputs are small too.
func (st *step) onHost(ctx context.Context, p *Program, inputs []*Value) (outputs []*Value, err error) {
	if st.op.Random || st.nested || slices.ContainsFunc(inputs, func(v *Value) bool { return v != nil && !v.isSmall() }) {
		return nil, nil
	}
	trace, ok := ctx.(*tracing)
	if !ok || st.meaning == "" {
		return st.compute(ctx, p.host, inputs)
	}
	// Each layer of a model repeats the same arithmetic on shapes.
	key := append(make([]byte, 0, 256), st.meaning...)
	for _, v := range inputs {
		key = v.appendSignature(key)
	}
	if outputs = trace.computed[string(key)]; outputs == nil {
		outputs, err = st.compute(ctx, p.host, inputs)
		trace.computed[string(key)] = outputs
	}
	return outputs, err
}

func (st *step) compute(ctx context.Context, host *oa.Engine, inputs []*Value) (outputs []*Value, err error) {
	tensor.Untraced(func() {
		if outputs, err = st.call(ctx, host, inputs); err != nil {
			return
		}
		for i, v := range outputs {
			switch {
			case v == nil || v.IsKnown():
			case !v.isNumbers() || v.Count() > small:
				outputs = nil
				return
			default:
				known := &Value{Elem: v.Elem, shape: v.shape}
				outputs[i], err = known, errors.Join(err, attempt(func() { known.data = v.bytes() }))
			}
		}
	})
	if errors.Is(err, oa.ErrOutOfMemory) {
		return nil, nil
	}
	return outputs, err
}

// meaningOf returns all but the inputs that decides a step's outputs, or "" if that is not simple.
func meaningOf(st *step, opset int) string {
	if len(st.node.Outputs) != 1 || !slices.Equal(st.reads, st.node.Inputs) || len(st.held) > 0 {
		return ""
	}
	meaning := fmt.Sprintf("%s.%s %d", st.op.Domain, st.op.Name, opset)
	for _, a := range st.node.Attributes {
		if !isBrief(a) || a.Type != nil {
			return ""
		}
		meaning += fmt.Sprintf(" %q %v %d %q %v %v %q", a.Name, a.Float, a.Int, a.String, a.Floats, a.Ints, a.Strings)
	}
	return meaning + "\n"
}

// appendSignature appends all that a trace can learn of a value that it is given.
func (v *Value) appendSignature(key []byte) []byte {
	if v == nil || !v.isNumbers() {
		return append(key, 0)
	}
	key = append(key, byte(v.Elem), byte(tensor.Flag(v.isSmall())))
	key = binary.AppendUvarint(key, uint64(len(v.shape)))
	for _, extent := range v.shape {
		key = binary.AppendUvarint(key, uint64(extent))
	}
	if v.isSmall() {
		key = append(key, v.data...)
	}
	return key
}
