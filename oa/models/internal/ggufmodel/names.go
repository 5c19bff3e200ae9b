package ggufmodel

import (
	"maps"
	"regexp"
	"strings"
)

// names maps the names of tensors in GGUF to those of transformers, with # for the number of a layer.
type names map[string]string

const (
	embedding = "token_embd.weight"
	head      = "output.weight"
)

// with returns a copy that also has the weights and biases of some modules, whose names start with those prefixes.
func (n names) with(ggufPrefix, prefix string, modules map[string]string) names {
	n = maps.Clone(n)
	for stored, module := range modules {
		for _, kind := range []string{".weight", ".bias"} {
			maps.DeleteFunc(n, func(_, name string) bool { return name == prefix+module+kind })
			n[ggufPrefix+stored+kind] = prefix + module + kind
		}
	}
	return n
}

const ggufLayer, layer = "blk.#.", "model.layers.#."

func (n names) inLayers(modules map[string]string) names { return n.with(ggufLayer, layer, modules) }

// Experts that are stored together have these names, which GGUF lacks.
const joinedExperts = "ffn_gate_up_exps"

func (n names) withExperts(mixture, router string) names {
	n = n.inLayers(map[string]string{"ffn_gate_inp": mixture + "." + router})
	for _, part := range []string{"gate", "up", "down", "gate_up"} {
		name := layer + mixture + ".experts." + part + "_proj"
		n[ggufLayer+"ffn_"+part+"_exps.weight"], n[ggufLayer+"ffn_"+part+"_exps.bias"] = name, name+"_bias"
	}
	return n
}

// renamed returns a copy with other names for some tensors of the layers.
func (n names) renamed(tensors map[string]string) names {
	n = maps.Clone(n)
	for stored, name := range tensors {
		n[ggufLayer+stored] = layer + name
	}
	return n
}

var (
	llamaNames = names{}.with("", "", map[string]string{
		"token_embd": "model.embed_tokens", "output_norm": "model.norm", "output": "lm_head",
	}).inLayers(map[string]string{
		"attn_norm": "input_layernorm", "ffn_norm": "post_attention_layernorm",
		"attn_q": "self_attn.q_proj", "attn_k": "self_attn.k_proj", "attn_v": "self_attn.v_proj", "attn_output": "self_attn.o_proj",
		"attn_q_norm": "self_attn.q_norm", "attn_k_norm": "self_attn.k_norm",
		"ffn_gate": "mlp.gate_proj", "ffn_up": "mlp.up_proj", "ffn_down": "mlp.down_proj",
	})
	graniteNames = llamaNames.withExperts("block_sparse_moe", "router.layer").renamed(map[string]string{
		joinedExperts + ".weight": "block_sparse_moe.input_linear.weight", "ffn_down_exps.weight": "block_sparse_moe.output_linear.weight",
	})
	gemmaNames = llamaNames.inLayers(map[string]string{
		"post_attention_norm": "post_attention_layernorm",
		"ffn_norm":            "pre_feedforward_layernorm", "post_ffw_norm": "post_feedforward_layernorm",
	})
	phi3Names   = llamaNames.inLayers(map[string]string{"attn_qkv": "self_attn.qkv_proj", "ffn_up": "mlp.gate_up_proj"})
	gptOSSNames = llamaNames.withExperts("mlp", "router").
			inLayers(map[string]string{"post_attention_norm": "post_attention_layernorm"}).
			renamed(map[string]string{"attn_sinks.weight": "self_attn.sinks"})
	gpt2Names = names{}.with("", "", map[string]string{
		"token_embd": "transformer.wte", "position_embd": "transformer.wpe", "output_norm": "transformer.ln_f", "output": "lm_head",
	}).with(ggufLayer, "transformer.h.#.", map[string]string{
		"attn_norm": "ln_1", "attn_qkv": "attn.c_attn", "attn_output": "attn.c_proj",
		"ffn_norm": "ln_2", "ffn_up": "mlp.c_fc", "ffn_down": "mlp.c_proj",
	})
)

var layerNumber = regexp.MustCompile(`\.(0|[1-9]\d{0,5})\.`)

// generic returns a name with # for the number of its layer, and that number, if it has one.
func generic(name string) (pattern, number string) {
	at := layerNumber.FindStringSubmatchIndex(name)
	if at == nil {
		return name, ""
	}
	return name[:at[2]] + "#" + name[at[3]:], name[at[2]:at[3]]
}

// fromGGUF returns "" for a tensor that the architecture lacks.
func (n names) fromGGUF(stored string) string {
	pattern, number := generic(stored)
	return strings.Replace(n[pattern], "#", number, 1)
}

// toGGUF returns "" for a tensor that GGUF has no name for.
func (n names) toGGUF(name string) string {
	pattern, number := generic(name)
	for stored, candidate := range n {
		if candidate == pattern {
			return strings.Replace(stored, "#", number, 1)
		}
	}
	return ""
}
