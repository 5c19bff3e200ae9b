package ggufmodel

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/scoria-ml/scoria/internal/quant"
	"github.com/scoria-ml/scoria/oa"
)

// Mix is a type of file: a format for most matrices, and more bits for those that suffer most. The choices are
// llama.cpp's, so a name such as Q4_K_M means the same size and quality in both.
type Mix struct {
	Name     string
	fileType uint32 // general.file_type
	usual    quant.Format
	// These are nil where the usual format serves.
	values, attended, down rule
}

// A place is where a matrix lies in a model.
type place struct {
	layer int
	model
}

// model is what the choice of formats depends on.
type model struct {
	layers, experts int
	sharing         int // query heads for each head of keys
	tied            bool
}

// A rule returns a format, or F32 for the usual one.
type rule func(place) quant.Format

func always(f quant.Format) rule { return func(place) quant.Format { return f } }

func where(holds func(place) bool, then, otherwise quant.Format) rule {
	return func(p place) quant.Format {
		if holds(p) {
			return then
		}
		return otherwise
	}
}

// sensitive holds for the first and last eighth of the layers, and every third between.
func sensitive(p place) bool {
	return p.layer < p.layers/8 || p.layer >= 7*p.layers/8 || (p.layer-p.layers/8)%3 == 2
}
func early(p place) bool        { return p.layer < p.layers/8 }
func widelyShared(p place) bool { return p.sharing >= 4 }

const usual = quant.F32

var mixes = []Mix{
	{Name: "f32", fileType: 0, usual: quant.F32},
	{Name: "f16", fileType: 1, usual: quant.F16},
	{Name: "bf16", fileType: 32, usual: quant.BF16},
	{Name: "q8_0", fileType: 7, usual: quant.Q8_0},
	{Name: "q6_k", fileType: 18, usual: quant.Q6K},
	{Name: "q5_k_m", fileType: 17, usual: quant.Q5K, values: where(sensitive, quant.Q6K, usual), down: where(sensitive, quant.Q6K, usual)},
	{Name: "q5_k_s", fileType: 16, usual: quant.Q5K},
	{Name: "q5_1", fileType: 9, usual: quant.Q5_1},
	{Name: "q5_0", fileType: 8, usual: quant.Q5_0},
	{Name: "q4_k_m", fileType: 15, usual: quant.Q4K, values: where(sensitive, quant.Q6K, usual), down: where(sensitive, quant.Q6K, usual)},
	{
		Name: "q4_k_s", fileType: 14, usual: quant.Q4K,
		values: where(func(p place) bool { return p.layer < 4 }, quant.Q5K, usual), down: where(early, quant.Q5K, usual),
	},
	{Name: "q4_1", fileType: 3, usual: quant.Q4_1},
	{Name: "q4_0", fileType: 2, usual: quant.Q4_0},
	{Name: "iq4_nl", fileType: 25, usual: quant.IQ4NL, values: where(widelyShared, quant.Q5K, usual), down: where(early, quant.Q5K, usual)},
	{Name: "iq4_xs", fileType: 30, usual: quant.IQ4XS, values: where(widelyShared, quant.Q5K, usual), down: where(early, quant.Q5K, usual)},
	{Name: "mxfp4", fileType: 38, usual: quant.MXFP4},
	{Name: "mxfp4_moe", fileType: 38, usual: quant.MXFP4},
	{Name: "q3_k_l", fileType: 13, usual: quant.Q3K, values: always(quant.Q5K), attended: always(quant.Q5K), down: always(quant.Q5K)},
	{
		Name: "q3_k_m", fileType: 12, usual: quant.Q3K, attended: always(quant.Q4K),
		values: where(func(p place) bool { return p.layer < 2 }, quant.Q5K, quant.Q4K),
		down:   where(func(p place) bool { return p.layer < p.layers/16 }, quant.Q5K, quant.Q4K),
	},
	{Name: "q3_k_s", fileType: 11, usual: quant.Q3K},
	{Name: "q2_k", fileType: 10, usual: quant.Q2K, values: where(widelyShared, quant.Q4K, quant.Q3K), attended: always(quant.Q3K), down: always(quant.Q3K)},
}

// MixNames lists the types of file, from the largest to the smallest.
func MixNames() (names []string) {
	for _, m := range mixes {
		names = append(names, m.Name)
	}
	return names
}

// ParseMix takes a name in either case. As in llama.cpp, q4_k stands for q4_k_m.
func ParseMix(name string) (*Mix, error) {
	for i, m := range mixes {
		if strings.EqualFold(name, m.Name) || strings.EqualFold(name+"_m", m.Name) {
			return &mixes[i], nil
		}
	}
	return nil, fmt.Errorf("the quantisation type %q is %w: the types are %s", name, oa.ErrUnsupported, strings.Join(MixNames(), ", "))
}

// isWeight reports whether a tensor of that name in GGUF may be quantised. A router decides too much, and the other
// exceptions are small.
func isWeight(name string, shape []int) bool {
	return len(shape) > 1 && !strings.HasSuffix(name, "bias") && !strings.HasSuffix(name, "ffn_gate_inp.weight") && name != "position_embd.weight"
}

// narrower has a format with blocks of 32, and at least as many bits, for each with blocks of 256.
var narrower = map[quant.Format]quant.Format{
	quant.Q2K: quant.Q4_0, quant.Q3K: quant.Q4_0, quant.Q4K: quant.Q5_0, quant.Q5K: quant.Q5_1, quant.Q6K: quant.Q8_0, quant.IQ4XS: quant.IQ4NL,
}

// formatOf returns the format of a tensor, by its name in GGUF.
func (m *Mix) formatOf(name string, shape []int, in model) quant.Format {
	if !isWeight(name, shape) {
		return quant.F32
	}
	if m.usual.BlockLen() == 1 {
		return m.usual
	}
	pattern, number := generic(name)
	layer, _ := strconv.Atoi(number) // 0 outside the layers
	format, row := m.wanted(strings.TrimSuffix(strings.TrimPrefix(pattern, ggufLayer), ".weight"), place{layer, in}), shape[len(shape)-1]
	switch {
	case row%format.BlockLen() == 0:
		return format
	case row%32 == 0:
		return narrower[format]
	}
	return quant.F16
}

func (m *Mix) wanted(role string, p place) quant.Format {
	by := func(r rule) quant.Format {
		if r == nil || r(p) == usual {
			return m.usual
		}
		return r(p)
	}
	isHead, isValues := role == "output" || role == "token_embd" && p.tied, role == "attn_v" || role == "attn_qkv"
	// Beside eight experts, as in Mixtral, attention is a small share of the file.
	cheapAttention := p.experts == 8
	switch {
	case m.Name == "mxfp4_moe" && strings.HasSuffix(role, "_exps"):
		return m.usual
	case m.Name == "mxfp4_moe", isHead && (m.usual == quant.Q8_0 || m.usual == quant.MXFP4):
		return quant.Q8_0
	case isHead:
		return quant.Q6K
	case cheapAttention && (isValues || role == "attn_k"):
		return quant.Q8_0
	case isValues && p.layers == 80 && p.sharing > 1 && (by(m.values) == quant.Q3K || by(m.values) == quant.Q4K): // models of 70B
		return quant.Q5K
	case isValues:
		return by(m.values)
	case role == "attn_output" && cheapAttention:
		return by(where(func(place) bool { return liftedBesideExperts[m.Name] }, quant.Q5K, usual))
	case role == "attn_output":
		return by(m.attended)
	case strings.HasPrefix(role, "ffn_down"):
		return by(m.down)
	}
	return m.usual
}

var liftedBesideExperts = map[string]bool{
	"q2_k": true, "q3_k_s": true, "q3_k_m": true, "q4_k_s": true, "q4_k_m": true, "iq4_nl": true, "iq4_xs": true,
}
