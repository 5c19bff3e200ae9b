package ggufmodel

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/gguf"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
)

const (
	tokenTypes = "token_types.weight"
	headDense  = "cls.weight"
	headOut    = "cls.output.weight"
)

// The values of pooling_type. The last is that of a model that is to be run with its head.
const (
	noPooling = iota
	meanPooling
	firstPooling
	lastPooling
	rankPooling
)

var poolingModes = []string{noPooling: "mean", meanPooling: "mean", firstPooling: "cls", lastPooling: "lasttoken"}

var (
	bertEmbeddings = names{}.with("", "embeddings.", map[string]string{
		"token_embd": "word_embeddings", "position_embd": "position_embeddings", "token_types": "token_type_embeddings", "token_embd_norm": "LayerNorm",
	})
	// RoBERTa and XLM-R are stored as this too, with their positions moved. Their heads compute what BERT's does.
	bertNames = bertEmbeddings.with(ggufLayer, "encoder.layer.#.", map[string]string{
		"attn_q": "attention.self.query", "attn_k": "attention.self.key", "attn_v": "attention.self.value",
		"attn_output": "attention.output.dense", "attn_output_norm": "attention.output.LayerNorm",
		"ffn_up": "intermediate.dense", "ffn_down": "output.dense", "layer_output_norm": "output.LayerNorm",
	}).with("", "", map[string]string{"cls": "pooler.dense", "cls.output": "classifier"})
	distilBertNames = bertEmbeddings.with(ggufLayer, "transformer.layer.#.", map[string]string{
		"attn_q": "attention.q_lin", "attn_k": "attention.k_lin", "attn_v": "attention.v_lin", "attn_output": "attention.out_lin",
		"attn_output_norm": "sa_layer_norm", "ffn_up": "ffn.lin1", "ffn_down": "ffn.lin2", "layer_output_norm": "output_layer_norm",
	}).with("", "", map[string]string{"cls": "pre_classifier", "cls.output": "classifier"})
	modernBertNames = names{}.with("", "", map[string]string{
		"token_embd": "embeddings.tok_embeddings", "token_embd_norm": "embeddings.norm", "output_norm": "final_norm",
		"cls": "head.dense", "cls.norm": "head.norm", "cls.output": "classifier",
	}).with(ggufLayer, "layers.#.", map[string]string{
		"attn_norm": "attn_norm", "attn_qkv": "attn.Wqkv", "attn_output": "attn.Wo", "ffn_norm": "mlp_norm", "ffn_up": "mlp.Wi", "ffn_down": "mlp.Wo",
	})

	// distilBert is a file of the architecture bert that has no token types.
	distilBert = &architecture{name: "bert", modelTypes: []string{"distilbert"}, settings: distilBertSettings, names: distilBertNames, encodes: true}
)

// encoderSettings reads what BERT and its kin share.
func encoderSettings(k *keys, c config) {
	heads := c.size("num_attention_heads")
	k.allow("attention.head_count_kv", float64(heads))
	k.allow("attention.key_length", float64(c.size("hidden_size")/heads))
	k.value("attention.layer_norm_rms_epsilon") // a converter may write the one epsilon under both names
	labels, _ := k.value("classifier.output_labels").([]string)
	shape := k.tensors.shape(headOut)
	if len(shape) == 0 {
		return
	}
	byID := map[string]string{}
	for id, label := range labels {
		byID[strconv.Itoa(id)] = label
	}
	c["architectures"], c["id2label"], c["num_labels"] = []string{"ForSequenceClassification"}, byID, shape[0]
}

func bertSettings(k *keys, c config) {
	encoderSettings(k, c)
	c["layer_norm_eps"] = k.positive("attention.layer_norm_epsilon", 0)
	if shape := k.tensors.shape(tokenTypes); len(shape) > 0 {
		c["type_vocab_size"] = shape[0]
	}
	if k.tensors.has(headOut) != k.tensors.has(headDense) {
		k.fail("the file has only one of the head's two layers, as when llama.cpp's converter drops a BERT's pooler, so its "+
			"scores would not be the model's: that is %w, and the model's safetensors files serve instead", oa.ErrUnsupported)
	}
}

func distilBertSettings(k *keys, c config) {
	bertSettings(k, c)
	k.allow("attention.layer_norm_epsilon", float64(float32(1e-12)))
	c["dim"], c["hidden_dim"], c["n_layers"], c["n_heads"] = c["hidden_size"], c["intermediate_size"], c["num_hidden_layers"], c["num_attention_heads"]
}

func modernBertSettings(k *keys, c config) {
	encoderSettings(k, c)
	k.rope(c)
	window := k.optionalSize("attention.sliding_window")
	k.windows(c, window)
	delete(c, "sliding_window")
	c["local_attention"], c["norm_eps"] = max(window, 1), k.positive("attention.layer_norm_epsilon", 0)
	c["global_rope_theta"], c["local_rope_theta"] = k.ropeBase(), k.positive("rope.freq_base_swa", usualRopeBase)
	c["norm_bias"], c["classifier_bias"] = k.tensors.has("token_embd_norm.bias"), k.tensors.has("cls.bias")
	c["attention_bias"], c["mlp_bias"] = k.tensors.has("blk.0.attn_qkv.bias"), k.tensors.has("blk.0.ffn_up.bias")
	for key, setting := range map[string]string{"hidden_activation": "hidden_activation", "classifier.activation": "classifier_activation"} {
		if name := k.value(key); name != nil {
			c[setting] = name
		}
	}
	k.allow("classifier.pooling_type", meanPooling, firstPooling)
	if c["classifier_pooling"] = "mean"; k.number("classifier.pooling_type", meanPooling) == firstPooling {
		c["classifier_pooling"] = "cls"
	}
}

func gemmaEmbeddingSettings(k *keys, c config) {
	gemma3Settings(k, c)
	c["use_bidirectional_attention"] = true
}

// pooling returns the mode of sentence-transformers, or "" for a model that gives no vectors.
func (k *keys) pooling(c config) string {
	kind := k.optionalSize("pooling_type")
	switch {
	case k.encodes && k.tensors.has(headOut) && kind <= rankPooling:
		k.allow("attention.causal", 0)
		return ""
	case kind >= rankPooling:
		k.refuse("pooling_type")
		return ""
	case k.encodes:
		k.allow("attention.causal", 0)
	case kind == noPooling:
		k.allow("attention.causal", 1)
		return ""
	default:
		c["is_causal"] = k.number("attention.causal", 1) != 0
	}
	return poolingModes[kind]
}

// EmbeddingGemma's files may have these, which follow the pooling.
var denseTensors = []string{"dense_2.weight", "dense_3.weight"}

// describeModules writes the files of sentence-transformers. No key says whether vectors are normalised, so they are, as
// by llama.cpp's own programs.
func (f *File) describeModules(pooling string) error {
	type module struct {
		Path string `json:"path"`
		Type string `json:"type"`
	}
	const library = "sentence_transformers.models."
	modules := []module{{"", library + "Transformer"}, {"pooling", library + "Pooling"}}
	files := map[string]any{"pooling/config.json": config{"pooling_mode": pooling}}
	for _, name := range denseTensors {
		info, absent := f.file.Info(name)
		if absent != nil {
			continue
		}
		if len(info.Shape) != 2 {
			return fmt.Errorf("tensor %q has the %w: it is %v, and not a matrix", name, oa.ErrShape, info.Shape)
		}
		modules = append(modules, module{name, library + "Dense"})
		files[name+"/config.json"] = config{
			"in_features": info.Shape[1], "out_features": info.Shape[0], "bias": false, "activation_function": "torch.nn.Identity",
		}
	}
	files["modules.json"] = append(modules, module{"normalize", library + "Normalize"})
	for name, content := range files {
		f.Files[name], _ = json.Marshal(content) // of strings and numbers
	}
	return nil
}

func (f *File) isModule(stored string) bool {
	return len(f.Files) > 0 && slices.Contains(denseTensors, stored)
}

// Module returns the weights of a module that [File.Files] lists. They are read through f, which must stay open.
func (f *File) Module(folder string) (checkpoint.Source, error) {
	info, err := f.file.Info(folder)
	return borrowed{&File{file: f.file, stored: map[string]gguf.Info{"linear.weight": info}}}, err
}

type borrowed struct{ checkpoint.Source }

func (borrowed) Close() error { return nil }

// info restores the first axis of a matrix with one row, which older converters dropped.
func (f *File) info(stored string) gguf.Info {
	info, _ := f.file.Info(stored) // an absent one has no shape
	if mayBeOneRow(stored) && len(info.Shape) == 1 {
		info.Shape = []int{1, info.Shape[0]}
	}
	return info
}

func mayBeOneRow(stored string) bool { return stored == tokenTypes || stored == headOut }
