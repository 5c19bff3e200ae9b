// Package ggufmodel translates between language models as llama.cpp stores them and as transformers does, and
// quantises their weights.
package ggufmodel

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/oa"
)

// An architecture is what llama.cpp assumes of a model from its general.architecture alone.
type architecture struct {
	name string
	// The first is the family that runs it, and the rest are others that it can store.
	modelTypes []string
	names      names
	// settings completes config.json with the keys that not every family has.
	settings func(k *keys, c config)
	// fixed has the only values that llama.cpp implements for those keys of config.json which choose a function.
	fixed map[string][]string

	encodes      bool // its attention looks both ways, and it has no head for the next token
	fullFirst    bool // the layer without a window is the first of its period
	rotatesPairs bool // the rows of queries and keys are permuted
	ropeFactors  bool // it reads tensors that divide the rotary frequencies
	windowPeriod int  // the last layer of each so many has no window; zero if the layers are alike
	squareQuery  bool // the heads' widths must add up to the model's
	head         headRule
}

type headRule int

const (
	optionalHead headRule = iota // without an output tensor, the embedding serves
	requiredHead
	noHead
)

var (
	tanhGELU = []string{`"gelu_new"`, `"gelu_fast"`, `"gelu_accurate"`, `"gelu_pytorch_tanh"`, `"gelu_python_tanh"`}
	swiGLU   = map[string][]string{"hidden_act": {`"silu"`, `"swish"`}}
	geGLU    = map[string][]string{"hidden_activation": tanhGELU}
)

var architectures = []*architecture{
	{
		name: "llama", modelTypes: []string{"llama", "mistral", "mixtral"}, settings: llamaSettings, fixed: swiGLU,
		names: llamaNames.withExperts("block_sparse_moe", "gate"), rotatesPairs: true, ropeFactors: true,
	},
	{
		name: "granite", modelTypes: []string{"granite"}, settings: graniteSettings, fixed: swiGLU,
		names: graniteNames, rotatesPairs: true, ropeFactors: true,
	},
	{
		name: "granitemoe", modelTypes: []string{"granitemoe"}, settings: graniteSettings, fixed: swiGLU,
		names: graniteNames, rotatesPairs: true, ropeFactors: true,
	},
	{name: "qwen2", modelTypes: []string{"qwen2"}, settings: func(*keys, config) {}, fixed: swiGLU, names: llamaNames, squareQuery: true},
	{name: "qwen3", modelTypes: []string{"qwen3"}, settings: func(*keys, config) {}, fixed: swiGLU, names: llamaNames},
	{
		name: "qwen3moe", modelTypes: []string{"qwen3_moe"}, settings: qwen3MoESettings, fixed: swiGLU,
		names: llamaNames.withExperts("mlp", "gate"),
	},
	{
		name: "olmoe", modelTypes: []string{"olmoe"}, settings: func(k *keys, c config) { k.experts(c, false) }, fixed: swiGLU,
		names: llamaNames.withExperts("mlp", "gate"), squareQuery: true, head: requiredHead,
	},
	{
		name: "gemma2", modelTypes: []string{"gemma2"}, settings: gemma2Settings, fixed: geGLU,
		names: gemmaNames, windowPeriod: 2, head: noHead,
	},
	{
		name: "gemma3", modelTypes: []string{"gemma3_text", "gemma3"}, settings: gemma3Settings, fixed: geGLU,
		names: gemmaNames, windowPeriod: 6,
	},
	{
		name: "phi3", modelTypes: []string{"phi3"}, settings: phi3Settings, fixed: swiGLU,
		names: phi3Names, ropeFactors: true, squareQuery: true,
	},
	{
		name: "gpt-oss", modelTypes: []string{"gpt_oss"}, settings: gptOSSSettings,
		fixed: map[string][]string{"swiglu_limit": {"7", "7.0"}, "swiglu_alpha": {"1.702"}},
		names: gptOSSNames, windowPeriod: 2, head: requiredHead,
	},
	{
		name: "gpt2", modelTypes: []string{"gpt2"}, settings: gpt2Settings,
		fixed: map[string][]string{"activation_function": tanhGELU}, names: gpt2Names,
	},
	{name: "bert", modelTypes: []string{"bert"}, settings: bertSettings, names: bertNames, encodes: true},
	{
		name: "modern-bert", modelTypes: []string{"modernbert"}, settings: modernBertSettings,
		names: modernBertNames, encodes: true, windowPeriod: 3, fullFirst: true,
	},
	{
		name: "gemma-embedding", modelTypes: []string{"gemma3_text"}, settings: gemmaEmbeddingSettings,
		names: gemmaNames, encodes: true, windowPeriod: 6,
	},
}

func architectureNamed(name string) (*architecture, error) {
	known := map[string]*architecture{}
	for _, a := range architectures {
		known[a.name] = a
	}
	if known[name] == nil {
		return nil, fmt.Errorf("general.architecture %.100q is %w: the architectures are %s",
			name, oa.ErrUnsupported, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	}
	return known[name], nil
}

// architectureOf returns nil for a family that GGUF cannot store.
func architectureOf(modelType string) *architecture {
	for _, a := range architectures {
		if slices.Contains(a.modelTypes, modelType) {
			return a
		}
	}
	return nil
}

// usualWindows says which layers have a window when the last of each period has none.
func usualWindows(layers, period int) []bool {
	slides := make([]bool, layers)
	for i := range slides {
		slides[i] = period == 0 || (i+1)%period != 0
	}
	return slides
}
