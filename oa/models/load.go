package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/oa"
	_ "github.com/scoria-ml/scoria/oa/models/family" // registers the families that come with Scoria
	"github.com/scoria-ml/scoria/oa/models/internal/causal"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/generation"
	"github.com/scoria-ml/scoria/oa/models/internal/offload"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

var errEmptyFamily = fmt.Errorf("%w: the family gave no Model, Vocabulary or Context", oa.ErrArgument)

// LoadDecoder loads a language model from a folder or by its Hub name. The model_type in its config.json must be one
// that package family has registered.
//
// The model may also be a GGUF file, any part of a split one, or a Hub name or folder with the type of one of its GGUF
// files, as in "owner/repo:Q4_K_M". On the CPU such a file is mapped, and must not be changed in place while it is in use.
//
// A PEFT adapter that lies beside the weights is added to them. The name may also be that of an adapter alone, whose
// settings then name the model.
func LoadDecoder(ctx context.Context, e *oa.Engine, model string, opts ...Option) (*Decoder, error) {
	return loadAs(ctx, "models.LoadDecoder", e, model, opts, (*source).loadDecoder)
}

func (s *source) loadDecoder() (*Decoder, error) {
	if err := s.checkScheduling(); err != nil {
		return nil, err
	}
	description, blueprint, err := describeDecoder(s.config)
	if err != nil {
		return nil, err
	}
	m := &Decoder{config: s.config, template: s.chatTemplate, files: s.files}
	if m.tokenizer, err = s.files.tokenizer(s.ctx); err != nil {
		return nil, err
	}
	if m.templates, err = newChatTemplates(m.tokenizer, s.chatTemplate); err != nil {
		return nil, err
	}
	if m.generation, err = s.generationRules(description, blueprint.Config, m.tokenizer); err != nil {
		return nil, err
	}
	if m.bound, err = s.bind(description.Model, blueprint); err != nil {
		return nil, err
	}
	if m.placement, err = s.fill(description, m.bound); err == nil {
		err = s.startScheduler(m, description)
	}
	if err != nil {
		closeState(description.Model)
		m.placement.Discard()
		return nil, errors.Join(err, m.bound.Close())
	}
	return m, nil
}

// describeDecoder builds the modules, without their weights.
func describeDecoder(config checkpoint.Config) (causal.Description, *checkpoint.Blueprint, error) {
	d, blueprint, err := causal.Families.Build("decoders", config)
	if err != nil {
		return d, nil, err
	}
	if d.Model == nil || d.Vocabulary < 1 || d.Context < 1 {
		return d, nil, errEmptyFamily
	}
	settings := blueprint.Config
	return d, blueprint, cmp.Or(refuseTaskHead(settings), checkAnyModel(settings), checkCausal(d.Model, settings))
}

func checkCausal(model nn.Module, config checkpoint.Settings) error {
	for _, module := range nn.Modules(model) {
		if attention, is := module.(*nn.Attention); is && attention.Bidirectional {
			return fmt.Errorf("config.json: attention that is not causal, as with use_bidirectional_attention, is %w in a decoder", oa.ErrUnsupported)
		}
	}
	return config.Allow("is_causal", "true")
}

func refuseTaskHead(config checkpoint.Settings) error {
	var saved struct {
		Classes []string `json:"architectures"`
	}
	if err := config.Read(&saved); err != nil {
		return err
	}
	for _, class := range saved.Classes {
		if _, task, _ := strings.Cut(class, "For"); strings.HasSuffix(task, "Classification") || task == "QuestionAnswering" || task == "MultipleChoice" {
			return fmt.Errorf("config.json: architectures has %s, and the head of such a task is %w here", class, oa.ErrUnsupported)
		}
	}
	return nil
}

// checkAnyModel refuses what transformers reads whatever the family.
func checkAnyModel(config checkpoint.Settings) error {
	return cmp.Or(
		config.Allow("is_encoder_decoder", "false"), config.Allow("configuration_files", "[]"),
		config.Allow("per_layer_config", "{}"), config.Allow("pruned_heads", "{}"),
		config.Allow("attention_chunk_size"), config.Allow("kv_sharing_modes"), config.Allow("num_kv_shared_layers", "0"),
		config.Allow("transformers_weights", `"model.safetensors"`, `"model.safetensors.index.json"`),
	)
}

func (s *source) generationRules(d causal.Description, config checkpoint.Settings, t *tokenizer.Tokenizer) (*generation.Rules, error) {
	const name = "generation_config.json"
	rules, own := &generation.Rules{}, config
	text, err := s.files.read(s.ctx, name)
	if errors.Is(err, fs.ErrNotExist) { // transformers then looks in config.json, with its defaults
		rules.Begin, rules.End, err = d.Begin, d.End, nil
	} else if err == nil {
		own, err = checkpoint.ParseSettings(name, text)
	}
	if err := cmp.Or(err, rules.ReadTokens(config, own)); err != nil {
		return nil, err
	}
	if id, named := t.BeginID(); named && len(rules.Begin) == 0 {
		rules.Begin = []int32{id}
	}
	if rules.End = slices.Concat(rules.End, t.EndIDs()); s.withoutRules {
		return rules, nil
	}
	return rules, rules.Read(own, d.Vocabulary)
}

// bind finds the model's tensors, and loads none. The caller closes the result.
func (s *source) bind(model nn.Module, blueprint *checkpoint.Blueprint) (*checkpoint.Bound, error) {
	tensors, layout, err := s.files.weights(s.ctx)
	if err != nil {
		return nil, err
	}
	bound, err := blueprint.Bind(s.engine, model, tensors, layout)
	if err != nil {
		return nil, errors.Join(err, tensors.Close())
	}
	return bound, nil
}

// fill loads a decoder's tensors, quantised if that was asked for.
func (s *source) fill(d causal.Description, bound *checkpoint.Bound) (*offload.Placement, error) {
	if s.inBytes() {
		return nil, fmt.Errorf("the precision int8 is %w for a decoder, which takes the quantisation q8_0", oa.ErrUnsupported)
	}
	var from checkpoint.Source = bound
	if s.mix != nil {
		quantiser, err := s.quantiser(d, bound)
		if err != nil {
			return nil, err
		}
		defer quantiser.Close()
		from, bound.Layout.Cache = quantiser, s.mix.Cache()
	}
	return s.fillPlaced(d, from, bound)
}

// fillFrom loads the tensors, and then any adapter.
func (s *source) fillFrom(from checkpoint.Source, bound *checkpoint.Bound) error {
	err := bound.Fill(s.ctx, s.engine, from)
	if _, isFolder := s.files.(*folder); isFolder && err == nil { // a GGUF file is closed by whoever opened it
		err = bound.Release()
	}
	if err != nil || s.adapter == nil {
		return err
	}
	return s.adapter.apply(s.ctx, bound)
}
