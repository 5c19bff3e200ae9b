package nn

import "github.com/scoria-ml/scoria/oa"

// TransformerEncoder is a stack of layers, and then a Norm unless that is nil.
type TransformerEncoder struct {
	Layers []*TransformerEncoderLayer `nn:"layers"`
	Norm   Layer                      `nn:"norm"`
}

// NewTransformerEncoder returns that many layers, and no Norm. Each is drawn anew, where PyTorch copies one.
func NewTransformerEncoder(e *oa.Engine, config TransformerLayerConfig, layers int, opts ...Option) (*TransformerEncoder, error) {
	b := normBuilder("nn.NewTransformerEncoder", e, config.Epsilon, opts)
	return finish(b, &TransformerEncoder{Layers: stackOf(b, layers, config, b.encoderLayer)})
}

// Encode gives each layer the masks.
func (l *TransformerEncoder) Encode(x *oa.Matrix, masks Masks) *oa.Matrix {
	l = guarded(l)
	for _, layer := range l.Layers {
		x = layer.Encode(x, masks)
	}
	return optional(l.Norm, x)
}

// Forward is [TransformerEncoder.Encode] without masks.
func (l *TransformerEncoder) Forward(x *oa.Matrix) *oa.Matrix { return l.Encode(x, Masks{}) }

// State returns the matrices of its parts.
func (l *TransformerEncoder) State() map[string]*oa.Matrix { return TaggedState(l) }

// TransformerDecoder is a stack of layers, and then a Norm unless that is nil.
type TransformerDecoder struct {
	Layers []*TransformerDecoderLayer `nn:"layers"`
	Norm   Layer                      `nn:"norm"`
}

// NewTransformerDecoder is [NewTransformerEncoder] for a decoder.
func NewTransformerDecoder(e *oa.Engine, config TransformerLayerConfig, layers int, opts ...Option) (*TransformerDecoder, error) {
	b := normBuilder("nn.NewTransformerDecoder", e, config.Epsilon, opts)
	return finish(b, &TransformerDecoder{Layers: stackOf(b, layers, config, b.decoderLayer)})
}

// Decode gives each layer the memory and the masks.
func (l *TransformerDecoder) Decode(x, memory *oa.Matrix, own, ofMemory Masks) *oa.Matrix {
	l = guarded(l)
	for _, layer := range l.Layers {
		x = layer.Decode(x, memory, own, ofMemory)
	}
	return optional(l.Norm, x)
}

// State returns the matrices of its parts.
func (l *TransformerDecoder) State() map[string]*oa.Matrix { return TaggedState(l) }

func stackOf[L any](b *builder, count int, config TransformerLayerConfig, layer func(TransformerLayerConfig) L) (layers []L) {
	b.require(count > 0 && count <= mostLayers, "there must be 1 to %d layers, got %d", mostLayers, count)
	for len(layers) < count && b.err == nil {
		layers = append(layers, layer(config))
	}
	return layers
}
