package models

import (
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/hub"
)

// Option changes how a model is loaded.
type Option func(*settings)

type settings struct {
	hub          []hub.Option
	adapterName  string
	chatTemplate string
	cache        *oa.DType
	deviceBytes  int64
	cacheBytes   int64
	generations  int
	draft        *Decoder
	withoutRules bool
	quantization string
	precision    *oa.DType
}

// WithHub passes options to hub.Open, such as the revision or a report of downloads.
func WithHub(opts ...hub.Option) Option {
	return func(s *settings) { s.hub = append(s.hub, opts...) }
}

// WithAdapter adds the PEFT adapter in that folder, or of that Hub name, to the model.
func WithAdapter(name string) Option { return func(s *settings) { s.adapterName = name } }

// WithCacheDType sets the dtype in which a decoder keeps keys and values: F32, F16 or BF16. The default is F16 for
// weights that are quantised or from a GGUF file of 16 bits, and otherwise F32.
func WithCacheDType(dtype oa.DType) Option { return func(s *settings) { s.cache = &dtype } }

// WithQuantization quantises the weights as they load, to one of [QuantizationTypes] such as "q4_k_m". A decoder's get
// the values that [Quantize] would write. In an encoder only the blocks' projections change. The empty type leaves the
// weights as they are.
func WithQuantization(kind string) Option { return func(s *settings) { s.quantization = kind } }

// WithoutGenerationRules reads only the begin and end tokens from generation_config.json. Its other rules, such as a
// repetition penalty, are then neither applied nor refused.
func WithoutGenerationRules() Option { return func(s *settings) { s.withoutRules = true } }

func settingsOf(opts []Option) (s settings) {
	for _, opt := range opts {
		if opt != nil {
			opt(&s)
		}
	}
	return s
}
