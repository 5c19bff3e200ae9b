package peft

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/tensorfile"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

// PEFT puts this before each of the model's names.
const prefix = "base_model.model."

// The language model has this name in transformers where it is part of one that also reads images.
const besideVision = "model.language_model."

// Description is what Write cannot see in a model.
type Description struct {
	Base, Revision string
	Rank           int
	Alpha          float64
	Targets        []string // the ends of the adapted modules' names
}

// Write saves the model's nn.LoRA layers as an adapter, in a folder that exists. It must run in a Scope.
func Write(dir string, bound *checkpoint.Bound, d Description) error {
	config := map[string]any{
		"peft_type": "LORA", "task_type": "CAUSAL_LM", "base_model_name_or_path": d.Base, "revision": nil,
		"r": d.Rank, "lora_alpha": d.Alpha, "lora_dropout": 0, "bias": "none", "target_modules": d.Targets, "inference_mode": true,
	}
	if d.Revision != "" {
		config["revision"] = d.Revision
	}
	tensors := map[string]*oa.Matrix{}
	var adapted []string
	hasExperts := false
	for name, module := range nn.Modules(bound.Model()) {
		if _, is := module.(*nn.Experts); is {
			hasExperts = true
		}
		lora, is := module.(*nn.LoRA)
		if !is {
			continue
		}
		spelled, all := name, bound.Spellings(name)
		if i := slices.IndexFunc(all, func(s string) bool { return strings.HasPrefix(s, besideVision) }); i >= 0 {
			spelled, config["exclude_modules"] = all[i], `.*vision_tower\..*`
		}
		adapted = append(adapted, spelled)
		config["fan_in_fan_out"] = bound.Converts(name + ".weight") // as GPT-2's are transposed
		tensors[prefix+spelled+".lora_A.weight"] = lora.A.Weight.Detach()
		tensors[prefix+spelled+".lora_B.weight"] = regrouped(bound, name, lora.B.Weight.Detach(), true)
	}
	if hasExperts { // PEFT would take the end of a dense layer's name for the experts' too
		config["target_modules"] = adapted
	}
	text, err := json.MarshalIndent(config, "", "  ")
	if err != nil {
		return err
	}
	if err := safetensors.Save(filepath.Join(dir, WeightsFile), tensors, map[string]string{"format": "pt"}); err != nil {
		return err
	}
	return tensorfile.WriteFile(filepath.Join(dir, ConfigFile), append(text, '\n'))
}
