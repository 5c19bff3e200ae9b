package ggufmodel

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

const maxLayers = 2048

// config is the content of a config.json. It states every key that matters, since absent ones would take the defaults of
// transformers, which are not llama.cpp's.
type config map[string]any

func (c config) size(key string) int { size, _ := c[key].(int); return size }

// configOf describes the model that llama.cpp would make of a file, and for one that gives vectors their pooling.
func configOf(a *architecture, metadata map[string]any, tensors tensorSet, vocabulary int) (c config, pooling string, err error) {
	k := &keys{architecture: a, metadata: metadata, tensors: tensors, read: map[string]bool{}}
	width, heads, layers := k.size("embedding_length", 0), k.size("attention.head_count", 0), k.size("block_count", 0)
	if layers > maxLayers {
		return nil, "", fmt.Errorf("%s may be up to %d, got %d", k.full("block_count"), maxLayers, layers)
	}
	headWidth := k.size("attention.key_length", max(width/heads, 1))
	c = config{
		"model_type": a.modelTypes[0], "vocab_size": vocabulary, "hidden_size": width, "num_hidden_layers": layers,
		"num_attention_heads": heads, "num_key_value_heads": k.size("attention.head_count_kv", heads), "head_dim": headWidth,
		"intermediate_size":       k.size("feed_forward_length", k.optionalSize("expert_feed_forward_length")),
		"max_position_embeddings": k.size("context_length", 0), "tie_word_embeddings": !tensors.has(head),
	}
	k.allow("attention.value_length", float64(headWidth))
	pooling = k.pooling(c)
	k.value("attention.layer_norm_epsilon") // a converter writes both where config.json has both
	if !slices.Contains([]string{"gpt2", "bert", "modern-bert"}, a.name) {
		c["rms_norm_eps"] = k.positive("attention.layer_norm_rms_epsilon", 0)
		k.rope(c)
	}
	a.settings(k, c)
	k.refuseTheRest()
	return c, pooling, k.err
}

func (k *keys) biases(c config) {
	c["attention_bias"], c["mlp_bias"] = k.tensors.has("blk.0.attn_q.bias"), k.tensors.has("blk.0.ffn_up.bias")
}

// experts takes whether the architecture divides the chosen experts' weights by their sum.
func (k *keys) experts(c config, normalised bool) {
	c["num_local_experts"], c["num_experts_per_tok"] = k.size("expert_count", 0), k.size("expert_used_count", 0)
	if c["norm_topk_prob"] = normalised; normalised {
		k.allow("expert_weights_norm", 1)
	}
	const softmax = 1
	k.allow("expert_gating_func", 0, softmax)
	k.allow("expert_weights_scale", 0, 1)
	k.allow("expert_group_count", 0, 1)
	k.allow("expert_group_used_count", 0, 1)
}

// windows reads which layers have a window, as a list or as a period.
func (k *keys) windows(c config, window int) {
	const key = "attention.sliding_window_pattern"
	layers, listed := c.size("num_hidden_layers"), numbers(k.value(key))
	var slides []bool
	if _, isPeriod := k.value(key).(uint32); isPeriod || k.value(key) == nil {
		period := int(k.number(key, float64(k.windowPeriod)))
		slides = usualWindows(layers, period)
		for i := 0; k.fullFirst && i < layers; i++ {
			slides[i] = period == 0 || i%period != 0
		}
	} else if len(listed) != layers {
		k.fail("%s must be a uint32, or have an entry for each of the %d layers", k.full(key), layers)
	}
	for i := 0; i < len(listed) && len(slides) < layers; i++ {
		slides = append(slides, listed[i] != 0)
	}
	kinds := make([]string, len(slides))
	for i := range kinds {
		if kinds[i] = "full_attention"; slides[i] && window > 0 {
			kinds[i] = "sliding_attention"
		}
	}
	c["sliding_window"], c["layer_types"] = nullIfZero(window), kinds
}

func nullIfZero[T int | float64](x T) any {
	if x == 0 {
		return nil
	}
	return x
}

// llamaSettings applies a window, which llama.cpp would leave out but Mistral was trained with.
func llamaSettings(k *keys, c config) {
	window := k.optionalSize("attention.sliding_window")
	c["sliding_window"] = nullIfZero(window)
	switch {
	case k.optionalSize("expert_count") > 0:
		c["model_type"] = "mixtral"
		k.experts(c, true)
	case window > 0:
		c["model_type"] = "mistral"
	default:
		k.biases(c)
	}
}

func graniteSettings(k *keys, c config) {
	k.biases(c)
	k.allow("rope.scaling.finetuned", 1) // here false means no rotary positions
	c["logits_scaling"] = k.positive("logit_scale", 0)
	c["embedding_multiplier"] = cmp.Or(k.number("embedding_scale", 0), 1)
	c["residual_multiplier"] = cmp.Or(k.number("residual_scale", 0), 1)
	c["attention_multiplier"] = cmp.Or(k.number("attention.scale", 0), 1/math.Sqrt(float64(c.size("head_dim"))))
	if c["model_type"] = "granite"; k.optionalSize("expert_count") > 0 {
		c["model_type"] = "granitemoe"
		k.experts(c, true)
	}
}

func qwen3MoESettings(k *keys, c config) {
	k.experts(c, true)
	c["moe_intermediate_size"] = cmp.Or(k.optionalSize("expert_feed_forward_length"), c.size("intermediate_size")/c.size("num_experts_per_tok"))
}

func gptOSSSettings(k *keys, c config) {
	k.experts(c, true)
	c["intermediate_size"] = k.size("expert_feed_forward_length", 0)
	k.windows(c, k.size("attention.sliding_window", 0))
	k.allow("rope.freq_base_swa", k.ropeBase())
}

// queryScalar follows llama.cpp, since no key has it: the 27B models differ, and are known by their depth.
func queryScalar(c config, layersOf27B int) {
	if c["query_pre_attn_scalar"] = c["head_dim"]; c.size("num_hidden_layers") == layersOf27B {
		c["query_pre_attn_scalar"] = c.size("hidden_size") / c.size("num_attention_heads")
	}
}

func gemma2Settings(k *keys, c config) {
	queryScalar(c, 46)
	k.windows(c, k.size("attention.sliding_window", 4096))
	k.allow("rope.freq_base_swa", k.ropeBase())
	c["attn_logit_softcapping"], c["final_logit_softcapping"] = k.positive("attn_logit_softcapping", 50), k.positive("final_logit_softcapping", 30)
}

func gemma3Settings(k *keys, c config) {
	queryScalar(c, 62)
	k.windows(c, k.optionalSize("attention.sliding_window"))
	c["rope_local_base_freq"] = k.positive("rope.freq_base_swa", usualRopeBase)
	c["final_logit_softcapping"] = nullIfZero(k.number("final_logit_softcapping", 0))
}

func phi3Settings(k *keys, c config) {
	c["sliding_window"] = nullIfZero(k.optionalSize("attention.sliding_window"))
}

func gpt2Settings(k *keys, c config) {
	c["n_inner"], c["layer_norm_epsilon"] = c["intermediate_size"], k.positive("attention.layer_norm_epsilon", 0)
}
