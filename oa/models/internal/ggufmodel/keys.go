package ggufmodel

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/oa"
)

const maxSize = 1 << 24

// keys reads the metadata of one architecture, and remembers what was read and the first error. Its methods take a
// key without the architecture's name.
type keys struct {
	*architecture
	metadata map[string]any
	tensors  tensorSet
	read     map[string]bool
	err      error
}

// tensorSet is what settings depend on besides the metadata.
type tensorSet struct {
	has     func(name string) bool
	shape   func(name string) []int // nil for an absent tensor
	factors map[string][]float32    // the rotary tensors, by name
}

func (k *keys) full(key string) string { return k.name + "." + key }

func (k *keys) fail(format string, args ...any) { k.err = cmp.Or(k.err, fmt.Errorf(format, args...)) }

func (k *keys) value(key string) any {
	k.read[k.full(key)] = true
	return k.metadata[k.full(key)]
}

func (k *keys) refuse(key string) {
	k.err = cmp.Or(k.err, unsupported(k.full(key), k.metadata[k.full(key)]))
}

func unsupported(key string, value any) error {
	return fmt.Errorf("%.100q with the value %.100q is %w", key, fmt.Sprint(value), oa.ErrUnsupported)
}

// numbers returns a number, a bool or an array of either as floats, and nil for anything else.
func numbers(value any) (list []float64) {
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.Slice && v.Len() <= maxLayers:
		for i := range v.Len() {
			list = append(list, numbers(v.Index(i).Interface())...)
		}
	case v.Kind() == reflect.Bool && v.Bool():
		return []float64{1}
	case v.Kind() == reflect.Bool:
		return []float64{0}
	case v.CanInt() || v.CanUint() || v.CanFloat():
		return []float64{v.Convert(reflect.TypeFor[float64]()).Float()}
	}
	return list
}

// number returns a value that is not negative, or the default if the key is absent. A file may repeat it for each layer.
func (k *keys) number(key string, absent float64) float64 {
	value := k.value(key)
	switch list := slices.Compact(numbers(value)); {
	case value == nil:
	case len(list) > 1:
		k.refuse(key)
	case len(list) == 0 || !(list[0] >= 0 && list[0] <= math.MaxFloat32):
		k.fail("%s must be a finite number that is not negative, got %.100q", k.full(key), fmt.Sprint(value))
	default:
		return list[0]
	}
	return absent
}

// positive is number for a value that may not be zero. Without a default, the key is required.
func (k *keys) positive(key string, absent float64) float64 {
	x := k.number(key, absent)
	switch {
	case x > 0:
		return x
	case k.value(key) == nil:
		k.fail("the metadata lacks %s", k.full(key))
	default:
		k.fail("%s must be positive", k.full(key))
	}
	return 1
}

// size is positive for an integer.
func (k *keys) size(key string, absent int) int {
	x := k.positive(key, float64(absent))
	if x > maxSize || x != math.Trunc(x) {
		k.fail("%s must be an integer from 1 to %d, got %v", k.full(key), maxSize, x)
		return 1
	}
	return int(x)
}

// optionalSize returns 0 for a key that is absent.
func (k *keys) optionalSize(key string) int {
	if k.number(key, 0) == 0 {
		return 0
	}
	return k.size(key, 0)
}

// allow refuses the key unless it is absent or has one of those values.
func (k *keys) allow(key string, harmless ...float64) {
	if !slices.Contains(harmless, k.number(key, harmless[0])) {
		k.refuse(key)
	}
}

// The keys that start with these, after the architecture's name, describe computations in llama.cpp. Zero switches one off.
var computing = []string{
	"attention.", "rope.", "expert", "moe_", "leading_dense", "interleave_moe", "ssm.", "shortconv.", "swiglu_", "hidden_activation",
	"logit_scale", "residual_scale", "embedding_scale", "attn_logit_", "final_logit_", "router_logit_", "use_parallel_residual",
	"pooling_type", "classifier", "embedding_length_", "nextn_", "deepstack_", "num_loops",
}

// refuseTheRest refuses each key that was not read and that might change the answers.
func (k *keys) refuseTheRest() {
	for _, key := range slices.Sorted(maps.Keys(k.metadata)) {
		own, isOwn := strings.CutPrefix(key, k.name+".")
		computes := isOwn && slices.ContainsFunc(computing, func(prefix string) bool { return strings.HasPrefix(own, prefix) })
		off := slices.Equal(slices.Compact(numbers(k.metadata[key])), []float64{0})
		if (computes || strings.HasPrefix(key, "prism.hadamard.")) && !k.read[key] && !off {
			k.err = cmp.Or(k.err, unsupported(key, k.metadata[key]))
		}
	}
}
