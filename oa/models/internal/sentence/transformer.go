package sentence

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/scoria-ml/scoria/internal/pyjson"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
)

// The first of these that names a file with any key gives the Transformer module's settings.
var transformerNames = []string{"bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet"}

// The library puts its caller's values in the place of these.
var hubArguments = []string{"trust_remote_code", "subfolder", "token", "cache_dir", "revision", "local_files_only"}

// These choose how PyTorch holds and runs a model. Whatever its dtype, ours computes in F32.
var runtimeArguments = []string{
	"dtype", "torch_dtype", "attn_implementation", "device_map", "low_cpu_mem_usage", "use_safetensors", "add_pooling_layer",
}

// readTransformer passes over query_length, document_length and query_expansion, which the library's encode does not
// use, and over unpad_inputs and backend, which change only its speed.
func (p *Pipeline) readTransformer(folder string) (err error) {
	if path.Clean(folder) != "." {
		return fmt.Errorf("%s: the path %q is %w: the Transformer's files must lie beside it", ModulesFile, folder, oa.ErrUnsupported)
	}
	task, output, name := `"feature-extraction"`, `"last_hidden_state"`, `"token_embeddings"`
	if p.Scores {
		task, output, name = `"sequence-classification"`, `"logits"`, `"scores"`
	}
	var s checkpoint.Settings
	for _, name := range transformerNames {
		if s, err = p.optional("sentence_" + name + "_config.json"); err != nil {
			return err
		} else if len(s.Values) > 0 {
			break
		}
	}
	return cmp.Or(
		s.Allow("transformer_task", task), s.Allow("tokenizer_name_or_path"), checkModalities(s, output, name),
		checkModelArguments(s), p.overrideConfig(s), p.overrideTokenizer(s), p.readProcessing(s),
	)
}

func checkModalities(s checkpoint.Settings, output, name string) error {
	if !s.Has("modality_config") { // module_output_name then has its default too
		return nil
	}
	all, err := s.Within("modality_config")
	text, inner := all.Within("text")
	if err := cmp.Or(err, inner); err != nil {
		return err
	}
	if !text.Has("method") || !text.Has("method_output_name") {
		return s.Unsupported("modality_config")
	}
	return cmp.Or(
		all.Allow("message"), // which would pass each text through a chat template
		text.Allow("method", `"forward"`), text.Allow("method_output_name", output, "["+output+"]"),
		s.Allow("module_output_name", name),
	)
}

// arguments returns those for one of transformers' loaders. The older key prevails.
func arguments(s checkpoint.Settings, older, newer string) (checkpoint.Settings, error) {
	if s.Values[older] != nil {
		newer = older
	}
	given, err := s.Within(newer)
	for _, key := range hubArguments {
		delete(given.Values, key)
	}
	return given, err
}

// refuseOthers refuses every key but those.
func refuseOthers(s checkpoint.Settings, known ...string) error {
	for _, key := range slices.Sorted(maps.Keys(s.Values)) {
		if s.Has(key) && !slices.Contains(known, key) {
			return s.Unsupported(key)
		}
	}
	return nil
}

func checkModelArguments(s checkpoint.Settings) error {
	given, err := arguments(s, "model_args", "model_kwargs")
	return cmp.Or(err, refuseOthers(given, runtimeArguments...))
}

func (p *Pipeline) overrideConfig(s checkpoint.Settings) error {
	given, err := arguments(s, "config_args", "config_kwargs")
	if err != nil || len(given.Values) == 0 {
		return err
	}
	config, err := checkpoint.ParseSettings("config.json", p.Config)
	if err := cmp.Or(err, given.Allow("model_type", string(config.Values["model_type"])), given.Allow("gguf_file")); err != nil {
		return err
	}
	merged := map[string]json.RawMessage{}
	maps.Copy(merged, config.Values)
	maps.Copy(merged, given.Values)
	p.Config, err = json.MarshalIndent(merged, "", "  ")
	return err
}

func (p *Pipeline) overrideTokenizer(s checkpoint.Settings) error {
	var c struct {
		MaxTokens *pyjson.Limit `json:"max_seq_length"`
		Lowercase pyjson.Flag   `json:"do_lower_case"`
	}
	given, err := arguments(s, "tokenizer_args", "processor_kwargs")
	err = cmp.Or(err, s.Read(&c))
	for _, key := range []string{"tokenizer_file", "tokenizer_type", "vocab_file", "vocab", "merges_file", "merges", "gguf_file"} {
		err = cmp.Or(err, given.Allow(key))
	}
	p.Tokenizer.Lowercase, p.Tokenizer.Settings = bool(c.Lowercase), map[string]any{}
	for key, value := range given.Values {
		p.Tokenizer.Settings[key] = value
	}
	if given.Values["model_max_length"] != nil {
		return err
	}
	return cmp.Or(err, setLimit(&p.MaxTokens, c.MaxTokens, s, "max_seq_length"))
}

// readProcessing reads the arguments of each call of the tokenizer. Those under "common" prevail, and those for other
// kinds of input never reach a text.
func (p *Pipeline) readProcessing(s checkpoint.Settings) error {
	all, err := s.Within("processing_kwargs")
	for _, kind := range []string{"text", "common"} {
		var c struct {
			MaxTokens *pyjson.Limit `json:"max_length"`
		}
		given, inner := all.Within(kind)
		err = cmp.Or(err, inner, given.Read(&c),
			refuseOthers(given, "max_length", "truncation", "add_special_tokens", "padding", "pad_to_multiple_of", "padding_side", "return_tensors"),
			given.Allow("truncation", "true", `"longest_first"`, p.onlyFirst()), given.Allow("add_special_tokens", "true"),
			given.Allow("padding_side", `"right"`),
		)
		err = cmp.Or(err, setLimit(&p.MaxTokens, c.MaxTokens, given, "max_length"), p.checkPadding(given))
	}
	return err
}

// onlyFirst returns that strategy of truncation, unless the model reads pairs, for which alone it differs.
func (p *Pipeline) onlyFirst() string {
	if p.Scores {
		return "true"
	}
	return `"only_first"`
}

// checkPadding refuses padding that even a lone text would get, if it would move the text's positions.
func (p *Pipeline) checkPadding(given checkpoint.Settings) error {
	padded := cmp.Or(given.Allow("padding", "true", "false", `"longest"`, `"do_not_pad"`), given.Allow("pad_to_multiple_of", "1"))
	if padded == nil {
		return nil
	}
	words, err := p.optional("tokenizer_config.json")
	if side, overridden := p.Tokenizer.Settings["padding_side"].(json.RawMessage); overridden {
		words.Values = map[string]json.RawMessage{"padding_side": side}
	}
	if words.Allow("padding_side", `"right"`) != nil {
		return fmt.Errorf("%w, where padding_side is left", padded)
	}
	return err
}
