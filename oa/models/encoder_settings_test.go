package models_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

// encoderAnswers is what scripts/models/encoders.py recorded.
type encoderAnswers struct {
	Texts    []string
	Gradient string // the parameter
	Cases    []struct {
		Name, Prompt string
		Edits        map[string]json.RawMessage // members for each file, or null to remove it
		IDs          [][]int32
	}
	values map[string][]float32
}

func readEncoderAnswers(t *testing.T, e *oa.Engine) encoderAnswers {
	a := encoderAnswers{values: map[string][]float32{}}
	must(t, json.Unmarshal(enginetest.Must(os.ReadFile("testdata/encoder_answers.json")), &a))
	for name, m := range enginetest.Must(safetensors.Load(e, "testdata/encoder_answers.safetensors")) {
		a.values[name] = enginetest.Must(m.ReadF32())
	}
	return a
}

func vectorsOf(t *testing.T, m *models.Encoder, texts []string) (all []float32) {
	t.Helper()
	for _, embedding := range enginetest.Must(m.Embed(t.Context(), texts)) {
		if all = append(all, embedding.Vector...); len(embedding.Vector) != m.Dimensions() {
			t.Errorf("a vector has %d dimensions of %d", len(embedding.Vector), m.Dimensions())
		}
	}
	return all
}

func expectVectors(t *testing.T, what string, got, want []float32) {
	t.Helper()
	if d := largestDifference(got, want); !(d <= vectorTolerance) {
		t.Errorf("%s: the vectors differ by %g", what, d)
	}
}

func create(file, content string) edit {
	return func(folder string) error { return os.WriteFile(filepath.Join(folder, file), []byte(content), 0o600) }
}

func TestEncoderSettingsAreApplied(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		a := readEncoderAnswers(t, e)
		for _, c := range a.Cases {
			var edits []edit
			for file, members := range c.Edits {
				if _, err := os.Stat(filepath.Join("testdata/bert", file)); err != nil {
					edits = append(edits, create(file, string(members)))
				} else if string(members) == "null" {
					edits = append(edits, remove(file))
				} else {
					edits = append(edits, set(file, string(members[1:len(members)-1])))
				}
			}
			if c.Name == "adapter" {
				edits = append(edits, withAdapter("bert"))
			}
			// Saving over another model must leave none of that one's settings.
			m, saved := loadEncoder(t, e, edited(t, "bert", edits...)), edited(t, "bert")
			must(t, m.Save(t.Context(), saved))
			for name, m := range map[string]*models.Encoder{c.Name: m, c.Name + ", saved": loadEncoder(t, e, saved)} {
				if c.Prompt != "" {
					m = enginetest.Must(m.Prompted(c.Prompt))
				}
				for i, text := range a.Texts {
					if ids, _ := m.Tokenize(text); !slices.Equal(ids, c.IDs[i]) {
						t.Errorf("%s: %q gives %v, want %v", name, text, ids, c.IDs[i])
					}
				}
				expectVectors(t, name, vectorsOf(t, m, a.Texts), a.values[c.Name])
				expectVectors(t, name+", padded", enginetest.Must(m.Forward(a.Texts).ReadF32()), a.values[c.Name])
			}
		}
	})
}

func TestAnEncodersAdapterIsFoundInAFolderOfItsOwn(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	a := readEncoderAnswers(t, e)
	named := enginetest.Must(models.LoadEncoder(t.Context(), e, "testdata/bert", models.WithAdapter("testdata/adapters/bert")))
	expectVectors(t, "named", vectorsOf(t, named, a.Texts), a.values["adapter"])
	expectVectors(t, "alone", vectorsOf(t, loadEncoder(t, e, "testdata/adapters/bert"), a.Texts), a.values["adapter"])

	// As sentence-transformers saves it: with a pipeline, which prevails over that of the base.
	own := loadEncoder(t, e, edited(t, "bert", withAdapter("bert"), remove("config.json"), remove("model.safetensors"),
		set("config_sentence_transformers.json", `"truncate_dim": 5`)))
	expectVectors(t, "with a pipeline", vectorsOf(t, own, a.Texts[:1]), a.values["adapter"][:5])
}

func TestWhatPreTrainingLeftAndPythonsSpellingsChangeNothing(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	readAnswers(t).Encoders[0].check(t, e, edited(t, "bert",
		extra("cls.predictions.bias"), extra("cls.seq_relationship.bias"), extra("embeddings.position_ids"),
		config(`"architectures": ["BertForPreTraining"], "hidden_size": 16.0, "position_embedding_type": "absolute"`),
		replace("sentence_bert_config.json", "\ufeff{\"max_seq_length\": 2.4e1,\r\n \"do_lower_case\": null, \"other\": NaN}"),
		set("config_sentence_transformers.json", `"truncate_dim": null, "prompts": null`), remove("2_Normalize/config.json")))
}

func TestBadEncodersAreRefusedByName(t *testing.T) {
	network := func(members string) edit { return set("sentence_bert_config.json", members) }
	whole := func(members string) edit { return set("config_sentence_transformers.json", members) }
	text := func(members string) edit { return network(`"processing_kwargs": {"text": {` + members + `}}`) }
	both := func(a, b edit) edit { return func(folder string) error { return cmp.Or(a(folder), b(folder)) } }
	const inSubfolder = `[{"type": "sentence_transformers.models.Transformer", "path": "0_Transformer"}]`
	const output = `"modality_config": {"text": {"method": "forward", "method_output_name": `
	unsupported := map[string]edit{
		"deberta":                config(`"model_type": "deberta"`),
		"relative_key":           config(`"position_embedding_type": "relative_key"`),
		"is_decoder":             config(`"is_decoder": true`),
		"is_causal":              config(`"is_causal": true`),
		"pruned_heads":           config(`"pruned_heads": {"0": [1]}`),
		"ForTokenClassification": both(config(`"architectures": ["BertForTokenClassification"]`), remove("modules.json")),
		"classifier.weight":      extra("classifier.weight"),
		"Dense":                  replace("modules.json", `[{"type": "sentence_transformers.models.Dense"}]`),
		"0_Transformer":          both(replace("modules.json", inSubfolder), remove("config.json")),
		"median":                 set("1_Pooling/config.json", `"pooling_mode": "median"`),
		"module_input_name":      set("2_Normalize/config.json", `"module_input_name": "token_embeddings"`),
		"CrossEncoder":           whole(`"model_type": "CrossEncoder"`),
		"transformer_task":       network(`"transformer_task": "fill-mask"`),
		"pooler_output":          network(output + `"pooler_output"}}`),
		"hidden_states":          network(output + `["hidden_states", 1]}}`),
		"message":                network(output + `"last_hidden_state"}, "message": {}}`),
		"modality_config":        network(`"modality_config": {}`),
		"module_output_name":     network(`"module_output_name": "sentence_embedding"`),
		"tokenizer_name_or_path": network(`"tokenizer_name_or_path": "other"`),
		"model_args: variant":    network(`"model_args": {"variant": "fp16"}`),
		"config_args":            network(`"config_args": {"is_decoder": true}`),
		"tokenizer_file":         network(`"processor_kwargs": {"tokenizer_file": "other.json"}`),
		"add_special_tokens":     text(`"add_special_tokens": false`),
		"truncation":             text(`"truncation": false`),
		"text_pair":              text(`"text_pair": "gas"`),
		"padding_side is left":   both(text(`"padding": "max_length"`), set("tokenizer_config.json", `"padding_side": "left"`)),
		"SEQ_CLS":                both(withAdapter("bert"), set("adapter_config.json", `"task_type": "SEQ_CLS"`)),
	}
	mistaken := map[string]edit{
		"1_Pooling":           remove("1_Pooling/config.json"),
		"default_prompt_name": whole(`"default_prompt_name": "passage"`),
		"truncate_dim":        whole(`"truncate_dim": -1`),
		"max_seq_length":      network(`"max_seq_length": -1`),
		"max_length":          text(`"max_length": 0`),
		"num_attention_heads": config(`"num_attention_heads": 3`),
		"encoder.layer.2":     config(`"num_hidden_layers": 3`),
	}
	e := enginetest.Open(t, "cpu")
	for i, cases := range []map[string]edit{unsupported, mistaken} {
		for cause, change := range cases {
			err := load(t, e, "bert", edited(t, "bert", change))
			if err == nil || !strings.Contains(err.Error(), cause) || errors.Is(err, oa.ErrUnsupported) != (i == 0) {
				t.Errorf("%s: got %v", cause, err)
			}
		}
	}
	if live := e.Stats().LiveBytes; live != 0 {
		t.Errorf("refused models left %d bytes", live)
	}
	if _, err := loadEncoder(t, e, "testdata/bert").Prompted("passage"); !errors.Is(err, oa.ErrArgument) {
		t.Errorf("an unknown prompt gave %v", err)
	}
}
