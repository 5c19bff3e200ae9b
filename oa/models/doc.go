// Package models runs published transformer models, as Hugging Face's transformers saves them, and gives its answers.
//
// An [Encoder] turns texts into vectors, a [Classifier] labels them, a [Reranker] orders them for a query, and a [Tagger]
// finds their entities. A [Decoder] continues a prompt. Each takes the architectures of package family, to which a program
// can add, and [Load] gives whichever kind a model is. All load from a folder or by a Hub name, as package hub describes,
// and serve many goroutines at once. A Model method gives modules of package nn, which can be listed, replaced and
// trained, and Save writes them for transformers.
//
// Weights in F16 or BF16 keep that width in memory, and arithmetic is F32. A model may also be a GGUF file, or be quantised
// at load, and then multiplies as [oa.Format] says.
//
// # Settings
//
// An architecture, or a setting that could change an answer, is applied or refused by name with [oa.ErrUnsupported]. An
// absent key has transformers' default. Keys that transformers does not read are ignored, and so are those that act only in
// its training mode, such as dropout rates and a router's auxiliary loss.
//
//   - config.json: all that the family reads applies, and tie_word_embeddings does unless the file has a different lm_head.
//     id2label and problem_type apply to a head. Refused are heads for other tasks than classification, other quantisation
//     than gpt-oss's, per_layer_config, a [Decoder] that is not causal, and a BERT that is causal or has relative positions.
//   - The weights: a tensor that the model has no use for is refused, but for old buffers, layers beyond num_hidden_layers,
//     and an encoder's pooler or pre-training head. Experts may be stored singly or stacked.
//   - generation_config.json: the begin and end tokens, repetition_penalty, no_repeat_ngram_size, bad_words_ids,
//     sequence_bias, suppress_tokens, begin_suppress_tokens, min_length and min_new_tokens apply. [GenerateOptions] replaces
//     do_sample, temperature, top_k, top_p, min_p and the limits on length. Refused are beams, forced tokens, stop_strings
//     and the like, and in a call that samples, typical_p and other cut-offs. See [WithoutGenerationRules].
//   - adapter_config.json: LoRA, rsLoRA and DoRA apply, with the choice of modules, patterns of rank and alpha, biases and
//     modules_to_save. Projections become nn.LoRA layers, while DoRA and an embedding's adapter are merged into F32 matrices.
//     Refused are other kinds, starts such as PiSSA that change the base weights, target_parameters and trainable_token_indices.
//   - modules.json: Transformer, Pooling, Dense, Normalize and Dropout apply, with every pooling_mode and include_prompt.
//     Any other module, and a Transformer in a subfolder are refused.
//   - config_sentence_transformers.json: prompts, default_prompt_name and truncate_dim apply, and a CrossEncoder's
//     activation_fn. Another model_type, such as SparseEncoder, is refused.
//   - sentence_bert_config.json: max_seq_length, do_lower_case, config_args, tokenizer_args and processing_kwargs' max_length
//     apply. Refused are a modality_config or transformer_task for other output than the last hidden states or a
//     CrossEncoder's logits, and other arguments that change ids or weights.
//
// A model's State has a few matrices in another form than the file, and Save turns them back. GPT-2's and gpt-oss's
// projections are [out, in], Gemma's norms include their 1, and experts are stacked as experts.gate_up_proj and
// experts.down_proj.
package models
