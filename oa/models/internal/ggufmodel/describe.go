package ggufmodel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/causal"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/nn"
)

// export is a model of transformers on its way to GGUF.
type export struct {
	*architecture
	causal.Description
	modelType string
	config    checkpoint.Settings
	metadata  map[string]any
	factors   map[string][]float32
	shapes    map[string][]int // by GGUF's names
}

// set stores a value in the type that llama.cpp reads, unless it is zero.
func (x *export) set(key string, value any) {
	switch v := value.(type) {
	case int:
		value = uint32(v)
	case float64:
		value = float32(v)
	}
	if !reflect.ValueOf(value).IsZero() {
		x.metadata[x.name+"."+key] = value
	}
}

func (x *export) cannot(format string, args ...any) error {
	return fmt.Errorf("writing this model is %w, as GGUF's %s architecture cannot express it: %s", oa.ErrUnsupported, x.name, fmt.Sprintf(format, args...))
}

// attentions returns each layer's, or nil for a model of another form.
func attentions(model nn.Module) (found []*nn.Attention) {
	for _, module := range nn.Modules(model) {
		if attention, is := module.(*nn.Attention); is {
			found = append(found, attention)
		}
	}
	return found
}

// describe writes the architecture's keys from the modules that the family made.
func (x *export) describe() error {
	for _, key := range slices.Sorted(maps.Keys(x.fixed)) {
		if x.config.Allow(key, x.fixed[key]...) != nil {
			return x.cannot("%s is %s", key, x.config.Values[key])
		}
	}
	model, _ := x.Model.(*nn.Transformer)
	layers, output := attentions(x.Model), x.shapes["blk.0.attn_output.weight"]
	if model == nil || len(layers) == 0 || output == nil {
		return x.cannot("its family has been replaced")
	}
	first, width := layers[0], output[0]
	if x.squareQuery && output[1] != width {
		return x.cannot("head_dim times num_attention_heads is not hidden_size")
	}
	for key, size := range map[string]int{
		"vocab_size": x.Vocabulary, "context_length": x.Context, "embedding_length": width, "block_count": len(layers),
		"attention.head_count": first.Heads, "attention.head_count_kv": first.KeyHeads,
		"attention.key_length": output[1] / first.Heads, "attention.value_length": output[1] / first.Heads,
	} {
		x.set(key, size)
	}
	x.describeModules()
	x.describeWindows(layers)
	for _, attention := range slices.Backward(layers) { // of Gemma 3's two rotaries, the one of the layers that see all
		if attention.Window == 0 {
			first = attention
		}
	}
	if rotary, has := first.Rotary.(*nn.Rotary); has {
		x.rope(rotary)
	}
	x.set("attn_logit_softcapping", first.SoftCap)
	if limit, has := model.AfterHead.(nn.SoftCap); has {
		x.set("final_logit_softcapping", float64(limit))
	}
	if divisor, has := model.AfterHead.(nn.Scale); has { // Granite
		embedded, _ := model.AfterEmbedding.(nn.Scale)
		x.set("logit_scale", 1/float64(divisor))
		x.set("embedding_scale", float64(embedded))
		x.set("attention.scale", first.Scale)
	}
	return nil
}

func (x *export) describeModules() {
	if down := x.shapes["blk.0.ffn_down.weight"]; down != nil {
		x.set("feed_forward_length", down[1])
	}
	if down := x.shapes["blk.0.ffn_down_exps.weight"]; down != nil {
		x.set("expert_count", down[0])
		x.set("feed_forward_length", down[2])
		x.set("expert_feed_forward_length", down[2])
	}
	for _, module := range nn.Modules(x.Model) {
		switch l := module.(type) {
		case *nn.RMSNorm:
			x.set("attention.layer_norm_rms_epsilon", l.Epsilon)
		case *nn.LayerNorm:
			x.set("attention.layer_norm_epsilon", l.Epsilon)
		case *nn.Mixture:
			x.set("expert_used_count", l.TopK)
		case *nn.Block:
			residual, _ := l.AfterAttention.(nn.Scale)
			x.set("residual_scale", float64(residual))
		}
	}
}

func (x *export) describeWindows(layers []*nn.Attention) {
	slides, window := make([]bool, len(layers)), 0
	for i, attention := range layers {
		slides[i], window = attention.Window > 0, max(window, attention.Window)
	}
	switch {
	case x.windowPeriod > 0:
		x.set("attention.sliding_window", cmp.Or(min(window, x.Context), x.Context))
		if !slices.Equal(slides, usualWindows(len(layers), x.windowPeriod)) {
			x.set("attention.sliding_window_pattern", slides)
		}
	case window < x.Context:
		x.set("attention.sliding_window", window)
	}
}

// checkRoundTrip builds a model from the metadata, and requires it to be the one that was described. So whatever GGUF
// would lose is refused, with no list of such settings to maintain.
func (x *export) checkRoundTrip() error {
	c, _, err := configOf(x.architecture, x.metadata, tensorSet{has: func(name string) bool { return x.shapes[name] != nil }, factors: x.factors}, x.Vocabulary)
	if err != nil {
		return x.cannot("%v", err)
	}
	text, _ := json.Marshal(c) // its numbers are finite
	again, _, err := causal.Families.Build("decoders", text)
	if err != nil {
		return x.cannot("%v", err)
	}
	want, got := facts(x.Description), facts(again)
	near := func(a, b float64) bool { return math.Abs(a-b) <= 1e-5*math.Abs(a) }
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got))) {
		if !slices.EqualFunc(want[name], got[name], near) {
			return x.cannot("it would change %s", name)
		}
	}
	return nil
}

// facts returns the numbers in a model's modules, and which matrices they have.
func facts(d causal.Description) map[string][]float64 {
	found := map[string][]float64{}
	for name := range d.Model.State() {
		found[name] = []float64{1}
	}
	for name, module := range nn.Modules(d.Model) {
		value := reflect.Indirect(reflect.ValueOf(module))
		if found[name] = numbers(value.Interface()); value.Kind() != reflect.Struct {
			continue
		}
		for field, v := range value.Fields() {
			if field.IsExported() && v.Kind() != reflect.Interface {
				found["the "+field.Name+" of "+name] = numbers(v.Interface())
			}
		}
		// Settings that come to the same are given one form.
		switch l := module.(type) {
		case *nn.Attention:
			found["the Window of "+name] = numbers(min(cmp.Or(l.Window, d.Context), d.Context))
		case *nn.Rotary:
			if found["the Scale of "+name] = numbers(cmp.Or(l.Scale, 1)); len(l.LongFrequencies) == 0 || slices.Equal(l.Frequencies, l.LongFrequencies) {
				delete(found, "the LongFrequencies of "+name)
				delete(found, "the ShortLength of "+name)
			}
		}
	}
	return found
}
