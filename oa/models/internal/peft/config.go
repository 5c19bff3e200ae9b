// Package peft adds the LoRA adapters that Hugging Face's PEFT saves to a loaded model, and writes such adapters.
package peft

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/scoria-ml/scoria/internal/pyjson"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
)

// The files of an adapter.
const (
	ConfigFile  = "adapter_config.json"
	WeightsFile = "adapter_model.safetensors"
)

// Config is an adapter's settings. Those of training, such as lora_dropout, change nothing here.
type Config struct {
	Base       string                   `json:"base_model_name_or_path"`
	Revision   string                   `json:"revision"`
	Rank       int                      `json:"r" check:"positive"`
	Alpha      float64                  `json:"lora_alpha"`
	Stabilised bool                     `json:"use_rslora"`
	DoRA       bool                     `json:"use_dora"`
	Biased     bool                     `json:"lora_bias"`
	TiesEnds   bool                     `json:"ensure_weight_tying"`
	Saved      []string                 `json:"modules_to_save"`
	Layers     pyjson.OneOrMany[int]    `json:"layers_to_transform"`
	LayerLists pyjson.OneOrMany[string] `json:"layers_pattern"`

	targets, excluded selector
	ranks, alphas     []override
	layerNumbers      []*regexp.Regexp
}

// selector says whether a module's name is among some.
type selector func(name string) bool

// override is a rank or an alpha for the modules that a pattern names.
type override struct {
	pattern *regexp.Regexp
	value   float64
}

// Parse checks the settings, which needs no weights.
func Parse(text []byte) (*Config, error) {
	s, err := checkpoint.ParseSettings(ConfigFile, text)
	if err != nil {
		return nil, err
	}
	if !s.Has("peft_type") {
		return nil, fmt.Errorf("%s has no peft_type", ConfigFile)
	}
	c := &Config{Rank: 8, Alpha: 8}
	errs := []error{
		s.Allow("peft_type", `"LORA"`), s.Allow("task_type", `"CAUSAL_LM"`, `"FEATURE_EXTRACTION"`), s.Read(c),
		// The other ways to start an adapter also change the weights that it is added to.
		s.Allow("init_lora_weights", "true", "false", `"gaussian"`, `"eva"`, `"orthogonal"`), s.Allow("use_qalora", "false"),
	}
	for _, key := range []string{
		"layer_replication", "trainable_token_indices", "target_parameters", "alora_invocation_tokens", "megatron_config",
		"arrow_config", "use_bdlora", "kasa_config", "monteclora_config", "velora_config",
	} {
		errs = append(errs, s.Allow(key, "[]", "{}", "false"))
	}
	var found [4]error
	c.targets, found[0] = selectorIn(s, "target_modules", true)
	c.excluded, found[1] = selectorIn(s, "exclude_modules", false)
	c.ranks, found[2] = overridesIn(s, "rank_pattern")
	c.alphas, found[3] = overridesIn(s, "alpha_pattern")
	if len(c.LayerLists) == 0 {
		c.LayerLists = []string{`[^.]*`}
	}
	for _, list := range c.LayerLists {
		pattern, err := compile("layers_pattern", `(?:.*?\.)??(?:%s)\.(\d+)\..*`, list)
		c.layerNumbers, errs = append(c.layerNumbers, pattern), append(errs, err)
	}
	return c, cmp.Or(append(errs, found[:]...)...)
}

// compile returns what matches the whole of a name.
func compile(key, format, pattern string) (*regexp.Regexp, error) {
	compiled, err := regexp.Compile("^(?:" + fmt.Sprintf(format, pattern) + ")$")
	if err != nil {
		return nil, fmt.Errorf("%s: %s has the pattern %.200q, which is %w: %w", ConfigFile, key, pattern, oa.ErrUnsupported, err)
	}
	return compiled, nil
}

// selectorIn reads a pattern, or a list of the ends of names.
func selectorIn(s checkpoint.Settings, key string, absent bool) (selector, error) {
	var pattern string
	if !s.Has(key) || string(s.Values[key]) == `"all-linear"` { // the adapter's tensors then say which
		return func(string) bool { return absent }, nil
	}
	if json.Unmarshal(s.Values[key], &pattern) == nil {
		compiled, err := compile(key, "%s", pattern)
		return func(name string) bool { return compiled.MatchString(name) }, err
	}
	var ends []string
	err := pyjson.Decode(ConfigFile+": "+key, s.Values[key], &ends)
	return func(name string) bool {
		return slices.ContainsFunc(ends, func(end string) bool { return strings.HasSuffix("."+name, "."+end) })
	}, err
}

// overridesIn keeps the file's order, in which the first that matches prevails.
func overridesIn(s checkpoint.Settings, key string) (all []override, err error) {
	var values map[string]float64
	if !s.Has(key) {
		return nil, nil
	}
	if err := pyjson.Decode(ConfigFile+": "+key, s.Values[key], &values); err != nil {
		return nil, err
	}
	tokens := json.NewDecoder(bytes.NewReader(s.Values[key]))
	for token, end := tokens.Token(); end == nil && err == nil; token, end = tokens.Token() {
		if name, isKey := token.(string); isKey {
			next := override{value: values[name]}
			next.pattern, err = compile(key, `(?:.*\.)?(?:%s)`, name)
			all = append(all, next)
		}
	}
	return all, err
}

// adapts reports whether the settings give a module an adapter.
func (c *Config) adapts(module string) bool {
	if !c.targets(module) || c.excluded(module) {
		return false
	}
	for _, pattern := range c.layerNumbers {
		if match := pattern.FindStringSubmatch(module); match != nil && len(c.Layers) > 0 {
			number, err := strconv.Atoi(match[len(match)-1])
			return err == nil && slices.Contains(c.Layers, number)
		}
	}
	return len(c.Layers) == 0
}

// saves reports whether the adapter has a copy of its own of the module that holds a tensor.
func (c *Config) saves(tensor string) bool {
	return slices.ContainsFunc(c.Saved, func(module string) bool { return strings.Contains("."+tensor, "."+module+".") })
}

func (c *Config) rankAndScale(module string) (rank int, scale float64) {
	valueIn := func(all []override, usual float64) float64 {
		if i := slices.IndexFunc(all, func(o override) bool { return o.pattern.MatchString(module) }); i >= 0 {
			return all[i].value
		}
		return usual
	}
	divisor := valueIn(c.ranks, float64(c.Rank))
	if rank = int(divisor); c.Stabilised {
		divisor = math.Sqrt(divisor)
	}
	return rank, valueIn(c.alphas, c.Alpha) / divisor
}
