// Package layer has the pieces that encoders and decoders share. Activations are F32 [tokens, width].
package layer

import (
	"context"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
)

// Func maps each token's row to another.
type Func func(x *oa.Matrix) *oa.Matrix

// Output names a projection in a checkpoint, and gives its width.
type Output struct {
	Name  string
	Width int
}

// LinearWeights loads projections of one input as those of a single product, with their outputs side by side.
func LinearWeights(w *checkpoint.Weights, inputs int, biased bool, outputs ...Output) (weight, bias *oa.Matrix) {
	var weights, biases []checkpoint.Part
	for _, out := range outputs {
		weights = append(weights, checkpoint.Part{Name: out.Name + ".weight", Shape: []int{out.Width, inputs}})
		biases = append(biases, checkpoint.Part{Name: out.Name + ".bias", Shape: []int{out.Width}})
	}
	if !biased {
		return w.Joined(weights...), nil
	}
	return w.Joined(weights...), w.Vector(biases...)
}

// Linear applies what LinearWeights loads.
func Linear(w *checkpoint.Weights, inputs int, biased bool, outputs ...Output) Func {
	return Affine(LinearWeights(w, inputs, biased, outputs...))
}

// Affine multiplies by a weight [outputs, inputs], and adds a bias unless that is nil.
func Affine(weight, bias *oa.Matrix) Func {
	return func(x *oa.Matrix) *oa.Matrix { return x.Linear(weight, bias) }
}

// Vector loads an F32 vector.
func Vector(w *checkpoint.Weights, name string, width int) *oa.Matrix {
	return w.Vector(checkpoint.Part{Name: name, Shape: []int{width}})
}

// NormWeights loads a LayerNorm's parameters, which old checkpoints call gamma and beta.
func NormWeights(w *checkpoint.Weights, name string, width int) (weight, bias *oa.Matrix) {
	return Vector(w, w.Either(name+".weight", name+".gamma"), width), Vector(w, w.Either(name+".bias", name+".beta"), width)
}

// Norm loads a LayerNorm.
func Norm(w *checkpoint.Weights, name string, width int, epsilon float64) Func {
	weight, bias := NormWeights(w, name, width)
	return func(x *oa.Matrix) *oa.Matrix { return x.LayerNorm(weight, bias, epsilon) }
}

// RMSNorm loads a norm.
func RMSNorm(w *checkpoint.Weights, name string, width int, epsilon float64) Func {
	weight := Vector(w, name+".weight", width)
	return func(x *oa.Matrix) *oa.Matrix { return x.RMSNorm(weight, epsilon) }
}

// Activation returns the function that a setting of config.json names.
func Activation(setting, name string) (Func, error) {
	switch name {
	case "gelu":
		return (*oa.Matrix).GELU, nil
	case "gelu_new", "gelu_fast", "gelu_pytorch_tanh":
		return (*oa.Matrix).GELUTanh, nil
	case "relu":
		return (*oa.Matrix).ReLU, nil
	case "silu", "swish":
		return (*oa.Matrix).SiLU, nil
	}
	return nil, checkpoint.Unsupported(setting, name)
}

// Lookup returns rows of an embedding table in F32.
func Lookup(table, ids *oa.Matrix) *oa.Matrix {
	if table.DType() == oa.F32 {
		return table.Gather(ids)
	}
	return table.Gather(ids).Cast(oa.F32)
}

// Scoped runs f, and frees every tensor that it made but the result.
func Scoped(f func() (*oa.Matrix, error)) (result *oa.Matrix, err error) {
	_, err = oa.Scope(func() ([]*oa.Matrix, error) {
		result, err = f()
		return []*oa.Matrix{result}, err
	})
	return result, err
}

// Stack passes x through so many blocks, and takes x over. It frees what a block made before the next one starts, so
// that eager code too works in the same few buffers throughout.
func Stack(ctx context.Context, x *oa.Matrix, blocks int, block func(i int, x *oa.Matrix) (*oa.Matrix, error)) (*oa.Matrix, error) {
	for i := range blocks {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		next, err := Scoped(func() (*oa.Matrix, error) { return block(i, x) })
		if err != nil {
			return nil, err
		}
		_ = x.Close()
		x = next
	}
	return x, x.Err()
}
