package family

import (
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/nn"
)

// Linear returns a projection from in features to out.
func (b *Builder) Linear(in, out int, biased bool) *nn.Linear {
	l := &nn.Linear{Weight: b.Matrix(out, in)}
	if biased {
		l.Bias = b.Vector(out)
	}
	return l
}

// Embedding returns a table with a row for each token.
func (b *Builder) Embedding(tokens, width int) *nn.Embedding {
	return &nn.Embedding{Weight: b.Matrix(tokens, width)}
}

// Head returns the projection from a hidden state to a score for each of the embedding's tokens. If tied, the two share
// one matrix, unless the checkpoint has different values for each.
func (b *Builder) Head(embedding *nn.Embedding, tied bool) *nn.Linear {
	var table *checkpoint.Tensor
	if embedding != nil {
		table = b.blueprint().TensorOf(embedding.Weight)
	}
	if b.Require(table != nil, "the family gave Head an embedding that the Builder did not make"); table == nil {
		return nil
	}
	head := b.add(checkpoint.Tensor{Shape: table.Shape})
	if tied {
		head.TiedTo = table
	}
	return &nn.Linear{Weight: head.StandIn}
}

// RMSNorm returns a norm over that many features.
func (b *Builder) RMSNorm(width int, epsilon float64) *nn.RMSNorm {
	return &nn.RMSNorm{Weight: b.Vector(width), Epsilon: epsilon}
}

// LayerNorm returns a norm over that many features.
func (b *Builder) LayerNorm(width int, epsilon float64) *nn.LayerNorm {
	return &nn.LayerNorm{Weight: b.Vector(width), Bias: b.Vector(width), Epsilon: epsilon}
}

// Experts returns gated layers from width features to inner, and back. A checkpoint may stack them, with the gate and
// up together or apart, or have tensors for each expert, which are stacked as they load.
func (b *Builder) Experts(count, width, inner int, biased bool) *nn.Experts {
	gate := b.add(checkpoint.Tensor{Shape: []int{count, inner, width}})
	gate.Given = gate
	l := &nn.Experts{Gate: gate.StandIn}
	add := func(t checkpoint.Tensor, shape ...int) *oa.Matrix {
		t.Shape, t.Wide = append([]int{count}, shape...), len(shape) == 1
		return b.add(t).StandIn
	}
	l.Up = add(checkpoint.Tensor{Given: gate}, inner, width)
	l.GateUp = add(checkpoint.Tensor{Unless: gate, Pieces: [][]string{{"gate_proj", "up_proj"}, {"w1", "w3"}}}, 2*inner, width)
	l.Down = add(checkpoint.Tensor{Pieces: [][]string{{"down_proj"}, {"w2"}}}, width, inner)
	if biased {
		l.GateBias, l.UpBias = add(checkpoint.Tensor{Given: gate}, inner), add(checkpoint.Tensor{Given: gate}, inner)
		l.GateUpBias, l.DownBias = add(checkpoint.Tensor{Unless: gate}, 2*inner), add(checkpoint.Tensor{}, width)
	}
	return l
}

var activations = map[string]nn.Func{
	"silu": (*oa.Matrix).SiLU, "swish": (*oa.Matrix).SiLU,
	"gelu": (*oa.Matrix).GELU, "gelu_python": (*oa.Matrix).GELU,
	"gelu_new": (*oa.Matrix).GELUTanh, "gelu_fast": (*oa.Matrix).GELUTanh, "gelu_accurate": (*oa.Matrix).GELUTanh,
	"gelu_pytorch_tanh": (*oa.Matrix).GELUTanh, "gelu_python_tanh": (*oa.Matrix).GELUTanh,
	"relu": (*oa.Matrix).ReLU, "tanh": (*oa.Matrix).Tanh, "sigmoid": (*oa.Matrix).Sigmoid,
	"relu2":      func(x *oa.Matrix) *oa.Matrix { return x.ReLU().Pow(2) },
	"quick_gelu": func(x *oa.Matrix) *oa.Matrix { return x.Mul(x.Scale(1.702).Sigmoid()) },
}

// Activation returns the function that transformers knows by that name, which is the value of that key of config.json.
func (b *Builder) Activation(key, name string) nn.Layer {
	if activations[name] == nil {
		b.fail(checkpoint.Unsupported(key, name))
	}
	return activations[name]
}

// Gating returns the gating that applies that [Builder.Activation] to the gate.
func (b *Builder) Gating(key, name string) nn.Gating {
	if name == "silu" || name == "swish" {
		return nil
	}
	activation := b.Activation(key, name)
	return func(gate, up *oa.Matrix) *oa.Matrix { return activation.Forward(gate).Mul(up) }
}
