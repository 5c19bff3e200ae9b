package models_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
)

func TestOtherSpellingsGiveTheSameAnswers(t *testing.T) {
	const oldPooling = `{"pooling_mode_mean_tokens": true, "pooling_mode_cls_token": true, "pooling_mode_max_tokens": false}`
	const llama3 = `"factor": 8, "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 64`
	withBOM := rewrite("config.json", func(text []byte) []byte {
		return []byte("\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n"))
	})
	e, a := enginetest.Open(t, "cpu"), readAnswers(t)
	for _, c := range []struct {
		name, model string
		edits       []edit
	}{
		{"BOM and CRLF", "gpt2", []edit{withBOM, remove("generation_config.json")}},
		{"no prefix", "gpt2", []edit{rename("transformer.", "")}},
		{"no head", "qwen3", []edit{rename("model.", "")}},
		{"tied to the head", "qwen2", []edit{rename("model.embed_tokens", "lm_head")}},
		{"old llama3", "llama", []edit{config(`"rope_parameters": null, "rope_theta": 500, "rope_scaling": {"rope_type": "llama3", ` + llama3 + `}`)}},
		{"old linear", "mistral", []edit{config(`"rope_parameters": null, "rope_theta": 100, "rope_scaling": {"type": "linear", "factor": 2}`)}},
		{"default theta", "mixtral", []edit{config(`"rope_parameters": null, "rope_scaling": null`)}},
		{"Qwen's experts", "mixtral", []edit{rename("block_sparse_moe", "mlp", ".w1.", ".gate_proj.", ".w2.", ".down_proj.", ".w3.", ".up_proj.")}},
		{"num_experts", "qwen3_moe", []edit{config(`"num_local_experts": null, "num_experts": 5`)}},
		{"Granite's experts in memory", "granitemoe", []edit{
			rename("input_linear.weight", "experts.gate_up_proj", "output_linear.weight", "experts.down_proj", "router.layer", "router"),
		}},
		{"gate and up apart", "qwen3_moe", []edit{changeTensors(func(all tensors) {
			const experts = "model.layers.0.mlp.experts."
			all[experts+"gate_proj"], all[experts+"up_proj"] = all[experts+"gate_up_proj"].Narrow(1, 0, 8), all[experts+"gate_up_proj"].Narrow(1, 8, 16)
			delete(all, experts+"gate_up_proj")
		})}},
		{"old buffers", "qwen2", []edit{extra("model.layers.0.self_attn.rotary_emb.inv_freq")}},
		{"old masks", "gpt2", []edit{extra("transformer.h.0.attn.bias"), extra("transformer.h.1.attn.masked_bias")}},
		{"Python's numbers", "gemma2", []edit{
			config(`"hidden_size": 16.0, "max_position_embeddings": 3.2e2, "Hidden_Size": 3`),
			rewrite("config.json", func(text []byte) []byte { return append([]byte(`{"limit": [NaN, Infinity], `), text[1:]...) }),
		}},
		{"mixed widths", "mistral", []edit{cast("model.layers.0.self_attn.k_proj.weight", oa.F32), cast("lm_head.weight", oa.F64)}},
	} {
		t.Run(c.name, func(t *testing.T) { a.decoder(c.model).check(t, e, edited(t, c.model, c.edits...)) })
	}
	t.Run("old BERT", func(t *testing.T) {
		a.Encoders[0].check(t, e, edited(t, "bert",
			rename("embeddings.word", "bert.embeddings.word", "embeddings.position", "bert.embeddings.position", "embeddings.token",
				"bert.embeddings.token", "embeddings.Layer", "bert.embeddings.Layer", "encoder.", "bert.encoder."),
			rename("Norm.weight", "Norm.gamma", "Norm.bias", "Norm.beta"),
			set("tokenizer_config.json", `"model_max_length": 1e30`), replace("sentence_bert_config.json", `{"max_seq_length": 24}`)))
	})
	t.Run("old pooling", func(t *testing.T) {
		vector := func(edits ...edit) []float32 {
			return enginetest.Must(loadEncoder(t, e, edited(t, "bert", edits...)).Embed(t.Context(), []string{"lava"}))[0].Vector
		}
		old := vector(replace("1_Pooling/config.json", oldPooling))
		if want := vector(set("1_Pooling/config.json", `"pooling_mode": ["cls", "mean"]`)); !slices.Equal(old, want) {
			t.Errorf("got %v, want %v", old, want)
		}
		plain, unit := vector(remove("modules.json")), vector(set("1_Pooling/config.json", `"pooling_mode": "mean"`))
		if cosine(plain, unit) < leastCosine || largestDifference(plain, unit) < 0.1 {
			t.Errorf("a plain BERT gives %v, which should be the mean %v before it is normalised", plain, unit)
		}
	})
}

func TestBadModelsAreRefusedByName(t *testing.T) {
	const query = "model.layers.1.self_attn.q_proj.weight"
	e := enginetest.Open(t, "cpu")
	for _, c := range []struct {
		model string
		edit  edit
		cause string
		kind  error
	}{
		{"gpt2", config(`"model_type": "t5"`), `model_type "t5"`, oa.ErrUnsupported},
		{"gpt2", config(`"model_type": null`), "no model_type", nil},
		{"gpt2", config(`"add_cross_attention": true`), "add_cross_attention", oa.ErrUnsupported},
		{"gpt2", config(`"activation_function": "mish"`), `activation_function "mish"`, oa.ErrUnsupported},
		{"gpt2", config(`"n_head": 0`), "n_head", nil},
		{"gpt2", config(`"n_head": 3`), "no multiple of n_head 3", nil},
		{"gpt2", config(`"n_layer": "two"`), "n_layer", nil},
		{"gpt2", config(`"n_layer": 3`), "transformer.h.2.ln_1.weight", nil},
		{"gpt2", config(`"n_layer": 16000000`), "up to 2048 layers", nil},
		{"gpt2", config(`"vocab_size": 16000000`), "transformer.wte.weight", oa.ErrShape},
		{"gpt2", config(`"tie_word_embeddings": false`), "lm_head.weight", nil},
		{"gpt2", replace("config.json", "{"), "config.json is damaged", nil},
		{"gpt2", replace("generation_config.json", `{"eos_token_id": "x"}`), "generation_config.json", nil},
		{"gpt2", remove("config.json"), "config.json", os.ErrNotExist},
		{"gpt2", remove("tokenizer.json"), "tokenizer.json", os.ErrNotExist},
		{"gpt2", remove("model.safetensors"), "model.safetensors", nil},
		{"gpt2", set("tokenizer.json", `"model": {"type": "Unigram"}`), "Unigram", oa.ErrUnsupported},
		{"gpt2", rewrite("model.safetensors", func(data []byte) []byte { return data[:len(data)-1] }), "truncated", nil},
		{"llama", remove("model-00002-of-00002.safetensors"), "model-00002", nil},
		{"llama", config(`"rope_scaling": {"type": "proportional"}`), `rope_type "proportional"`, oa.ErrUnsupported},
		{"llama", config(`"rope_scaling": {"rope_type": "llama3", "factor": 4}`), "low_freq_factor", nil},
		{"llama", config(`"partial_rotary_factor": 0.5`), "partial_rotary_factor", oa.ErrUnsupported},
		{"llama", config(`"hidden_act": "xielu"`), "hidden_act", oa.ErrUnsupported},
		{"llama", config(`"quantization_config": {"quant_method": "gptq"}`), "gptq", oa.ErrUnsupported},
		{"llama", config(`"num_key_value_heads": 3`), "num_key_value_heads", nil},
		{"llama", config(`"head_dim": 16000`), "q_proj", oa.ErrShape},
		{"llama", config(`"head_dim": 16000000`), "head_dim", nil},
		{"llama", config(`"rms_norm_eps": null`), "rms_norm_eps", nil},
		{"llama", config(`"attention_bias": false`), "k_proj.bias", oa.ErrUnsupported},
		{"llama", config(`"is_causal": false`), "is_causal", oa.ErrUnsupported},
		{"llama", config(`"per_layer_config": {"1": {"rms_norm_eps": 0.1}}`), "per_layer_config", oa.ErrUnsupported},
		{"llama", config(`"transformers_weights": "other.safetensors"`), "transformers_weights", oa.ErrUnsupported},
		{"llama", config(`"layer_types": ["full_attention", "sliding_attention"]`), "layer_types", oa.ErrUnsupported},
		{"llama", config(`"architectures": ["LlamaForSequenceClassification"]`), "LlamaForSequenceClassification", oa.ErrUnsupported},
		{"qwen2", extra("score.weight"), "score.weight", oa.ErrUnsupported},
		{"qwen2", config(`"layer_types": ["full_attention", "sliding_attention"]`), "sliding_window", nil},
		{"gemma2", config(`"layer_types": ["full_attention"]`), "layer_types", nil},
		{"gemma2", config(`"sliding_window": -1`), "sliding_window", nil},
		{"gemma3_text", config(`"use_bidirectional_attention": true`), "use_bidirectional_attention", oa.ErrUnsupported},
		{"gemma3_text", config(`"attn_logit_softcapping": 50`), "attn_logit_softcapping", oa.ErrUnsupported},
		{"phi3", config(`"rope_scaling": {"type": "longrope", "short_factor": [1, 1, 1, 1], "long_factor": [1]}`), "long_factor", nil},
		{"mxfp4", cast("model.layers.0.mlp.experts.down_proj_scales", oa.I16), "not MXFP4", nil},
		{"mxfp4", rename("gate_up_proj_scales", "gate_up_proj_exponents"), "gate_up_proj_scales", nil},
		{"olmoe", config(`"num_experts": 3, "num_local_experts": 4`), "disagree", nil},
		{"llama", set("generation_config.json", `"num_beams": 4`), "num_beams", oa.ErrUnsupported},
		{"llama", set("generation_config.json", `"stop_strings": "lava"`), "stop_strings", oa.ErrUnsupported},
		{"llama", set("generation_config.json", `"bad_words_ids": [[999]]`), "bad_words_ids", nil},
		{"mistral", adapter(`"peft_type": "IA3"`), "IA3", oa.ErrUnsupported},
		{"mistral", adapter(`"task_type": "SEQ_CLS"`), "SEQ_CLS", oa.ErrUnsupported},
		{"mistral", adapter(`"init_lora_weights": "pissa"`), "pissa", oa.ErrUnsupported},
		{"mistral", adapter(`"layer_replication": [[0, 2], [1, 2]]`), "layer_replication", oa.ErrUnsupported},
		{"mistral", adapter(`"target_modules": "(?!x).*"`), "target_modules", oa.ErrUnsupported},
		{"mistral", adapter(`"target_modules": ["q_proj", "k_proj"]`), "down_proj.lora_A", oa.ErrUnsupported},
		{"mistral", adapter(`"use_dora": true`), "lora_magnitude_vector", nil},
		{"mistral", adapter(`"r": 4`), "lora_A.weight", oa.ErrShape},
		{"gpt2", withAdapter("lora"), "lora_A", oa.ErrUnsupported},
		{"qwen3", config(`"layer_types": ["full_attention", "linear_attention"]`), "linear_attention", oa.ErrUnsupported},
		{"qwen3", cast(query, oa.I8), query, oa.ErrUnsupported},
		{"qwen3", changeTensors(func(all tensors) { delete(all, query) }), query, nil},
		{"qwen3", changeTensors(func(all tensors) { all[query] = all[query].Permute(1, 0) }), query, oa.ErrShape},
		{"mixtral", config(`"num_experts_per_tok": 5`), "num_experts_per_tok", nil},
		{"mixtral", config(`"num_local_experts": 16000000`), "gate.weight", oa.ErrShape},
		{"mixtral", rename("experts.3.w2", "experts.4.w2"), "experts.3.w2", nil},
	} {
		err := load(t, e, c.model, edited(t, c.model, c.edit))
		if err == nil || !strings.Contains(err.Error(), c.cause) || c.kind != nil && !errors.Is(err, c.kind) {
			t.Errorf("%s: got %v, want an error with %q that matches %v", c.model, err, c.cause, c.kind)
		}
	}
	if stats := e.Stats(); stats.LiveBytes != 0 || stats.PeakBytes > 1<<20 {
		t.Errorf("refused models took memory: %+v", stats)
	}
}

// load opens and closes a model of the fixture's kind.
func load(t *testing.T, e *oa.Engine, fixture, folder string) error {
	if fixture == "bert" {
		m, err := models.LoadEncoder(t.Context(), e, folder)
		return errors.Join(err, m.Close())
	}
	m, err := models.LoadDecoder(t.Context(), e, folder)
	return errors.Join(err, m.Close())
}

func TestNarrowWeightsKeepTheirWidth(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		loadDecoder(t, e, "testdata/mixtral")
		if live, file := e.Stats().LiveBytes, enginetest.Must(os.Stat("testdata/mixtral/model.safetensors")).Size(); live > file*5/4 {
			t.Errorf("a file of %d bytes takes %d", file, live)
		}
	})
}

// Whatever config.json says, loading ends quickly with a model that runs, or with an error.
func FuzzConfig(f *testing.F) {
	fixtures := []string{"bert", "gpt2", "llama", "mistral", "mixtral", "qwen3_moe", "gemma3_text", "phi3", "gpt_oss", "granitemoe"}
	for i, fixture := range fixtures {
		f.Add(uint8(i), string(enginetest.Must(os.ReadFile(filepath.Join("testdata", fixture, "config.json")))))
	}
	e := enginetest.Open(f, "cpu", oa.WithMemoryLimit(8<<20))
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		folder := edited(t, fixtures[int(which)%len(fixtures)], replace("config.json", text))
		if encoder, err := models.LoadEncoder(t.Context(), e, folder); err == nil {
			defer encoder.Close()
			if _, err := encoder.Embed(t.Context(), []string{""}); err != nil && !errors.Is(err, oa.ErrArgument) {
				t.Error(err)
			}
		}
		if decoder, err := models.LoadDecoder(t.Context(), e, folder); err == nil {
			defer decoder.Close()
			generate(t, decoder, "a", models.GenerateOptions{MaxTokens: 2})
		}
	})
}
