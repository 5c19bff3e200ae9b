// Package bert is the BERT encoder.
package bert

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/internal/batching"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/layer"
)

// Config is what config.json says of a BERT.
type Config struct {
	Vocabulary   int     `json:"vocab_size"`
	Width        int     `json:"hidden_size"`
	Inner        int     `json:"intermediate_size"`
	Layers       int     `json:"num_hidden_layers"`
	Heads        int     `json:"num_attention_heads"`
	Positions    int     `json:"max_position_embeddings"`
	TokenTypes   int     `json:"type_vocab_size"`
	Epsilon      float64 `json:"layer_norm_eps"`
	Activation   string  `json:"hidden_act"`
	PositionType string  `json:"position_embedding_type"`
	IsDecoder    bool    `json:"is_decoder"`

	activation layer.Func
}

// Parse checks the settings, which needs no weights.
func Parse(text checkpoint.Config) (*Config, error) {
	if _, err := text.ModelType("encoders", "bert"); err != nil {
		return nil, err
	}
	c := &Config{
		Vocabulary: 30522, Width: 768, Inner: 3072, Layers: 12, Heads: 12, Positions: 512, TokenTypes: 2,
		Epsilon: 1e-12, Activation: "gelu", PositionType: "absolute",
	}
	err := text.Decode(c)
	switch {
	case err != nil:
		return nil, err
	case c.PositionType != "absolute":
		return nil, checkpoint.Unsupported("position_embedding_type", c.PositionType)
	case c.IsDecoder:
		return nil, checkpoint.Unsupported("is_decoder", true)
	}
	if err := checkpoint.CheckSizes(map[string]int{
		"vocab_size": c.Vocabulary, "hidden_size": c.Width, "intermediate_size": c.Inner, "num_hidden_layers": c.Layers,
		"num_attention_heads": c.Heads, "max_position_embeddings": c.Positions, "type_vocab_size": c.TokenTypes,
	}); err != nil {
		return nil, err
	}
	c.activation, err = layer.Activation("hidden_act", c.Activation)
	return c, cmp.Or(err, checkpoint.CheckPositive("layer_norm_eps", c.Epsilon),
		checkpoint.CheckMultiple("hidden_size", c.Width, "num_attention_heads", c.Heads))
}

// Load builds the network. The weights' Err tells whether that worked.
func (c *Config) Load(w *checkpoint.Weights) *Network {
	const words = "embeddings.word_embeddings.weight"
	prefix := ""
	if w.Has("bert." + words) { // saved with a task's head
		prefix = "bert."
	}
	n := &Network{Config: c, engine: w.Engine(), BatchTokens: batching.ShapeOf(w.Engine()).Tokens}
	n.words = w.Matrix(prefix+words, c.Vocabulary, c.Width)
	n.places = w.Matrix(prefix+"embeddings.position_embeddings.weight", c.Positions, c.Width)
	types := w.Matrix(prefix+"embeddings.token_type_embeddings.weight", c.TokenTypes, c.Width)
	n.firstType = w.Derive(func() (*oa.Matrix, error) { return types.Narrow(0, 0, 1).Cast(oa.F32), nil })
	n.norm = layer.Norm(w, prefix+"embeddings.LayerNorm", c.Width, c.Epsilon)
	for i := 0; i < c.Layers && w.Err() == nil; i++ {
		n.blocks = append(n.blocks, c.loadBlock(w, fmt.Sprintf("%sencoder.layer.%d.", prefix, i)))
	}
	n.fusedRest = oa.Capture(n.rest)
	return n
}

func (c *Config) loadBlock(w *checkpoint.Weights, prefix string) block {
	to := func(name string, width int) layer.Output { return layer.Output{Name: prefix + name, Width: width} }
	pair := func(weight, bias *oa.Matrix) []*oa.Matrix { return []*oa.Matrix{weight, bias} }
	return block{
		qkv: layer.Linear(w, c.Width, true,
			to("attention.self.query", c.Width), to("attention.self.key", c.Width), to("attention.self.value", c.Width)),
		rest: slices.Concat(
			pair(layer.LinearWeights(w, c.Width, true, to("attention.output.dense", c.Width))),
			pair(layer.NormWeights(w, prefix+"attention.output.LayerNorm", c.Width)),
			pair(layer.LinearWeights(w, c.Width, true, to("intermediate.dense", c.Inner))),
			pair(layer.LinearWeights(w, c.Inner, true, to("output.dense", c.Width))),
			pair(layer.NormWeights(w, prefix+"output.LayerNorm", c.Width))),
	}
}
