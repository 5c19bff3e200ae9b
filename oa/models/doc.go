// Package models runs published transformer models, as Hugging Face's transformers saves them, and gives its answers.
//
// An [Encoder] turns texts into vectors with a BERT, such as sentence-transformers/all-MiniLM-L6-v2. A [Decoder]
// continues a prompt with any architecture of package family, to which a program can add. Both load from a folder or by
// a Hub name, as package hub describes, and both serve many goroutines at once. The Model of either is modules of
// package nn, which can be listed, replaced and trained, and its Save writes them for transformers.
//
// Weights in F16 or BF16 keep that width in memory, and arithmetic is F32. A decoder may also be a GGUF file, or be quantised
// at load, and then multiplies as [oa.Format] says.
//
// # Settings
//
// An architecture, or a setting that could change an answer, is applied or refused by name with [oa.ErrUnsupported]. An
// absent key has transformers' default. Keys that transformers does not read are ignored, and so are those that act only in
// its training mode, such as dropout rates and a router's auxiliary loss.
//
//   - config.json: all that the family reads applies, and tie_word_embeddings does unless the file has a different lm_head.
//     Refused are a task's head, other quantisation than gpt-oss's, per_layer_config, a decoder that is not causal, and an
//     encoder that is causal or has relative positions.
//   - The weights: a tensor that the model has no use for is refused, but for old buffers, layers beyond num_hidden_layers,
//     and an encoder's pooler or pre-training head. Experts may be stored singly or stacked.
//   - generation_config.json: the begin and end tokens, repetition_penalty, no_repeat_ngram_size, bad_words_ids,
//     sequence_bias, suppress_tokens, begin_suppress_tokens, min_length and min_new_tokens apply. [GenerateOptions] replaces
//     do_sample, temperature, top_k, top_p, min_p and the limits on length. Refused are beams, forced tokens, stop_strings
//     and the like, and in a call that samples, typical_p and other cut-offs. See [WithoutGenerationRules].
//   - adapter_config.json: LoRA, rsLoRA and DoRA apply, with the choice of modules, patterns of rank and alpha, biases and
//     modules_to_save. Projections become nn.LoRA layers, while DoRA and an embedding's adapter are merged into F32 matrices.
//     Refused are other kinds, starts such as PiSSA that change the base weights, target_parameters and trainable_token_indices.
//   - modules.json: Transformer, Pooling and Normalize apply, with every pooling_mode and include_prompt. Any other module,
//     such as Dense, and a Transformer in a subfolder are refused.
//   - config_sentence_transformers.json: prompts, default_prompt_name and truncate_dim apply. Another model_type, such as
//     CrossEncoder, is refused.
//   - sentence_bert_config.json: max_seq_length, do_lower_case, config_args, tokenizer_args and processing_kwargs' max_length
//     apply. Refused are a modality_config or transformer_task for other output than the last hidden states, and other
//     arguments that change ids or weights.
//
// A model's State has a few matrices in another form than the file, and Save turns them back. GPT-2's and gpt-oss's
// projections are [out, in], Gemma's norms include their 1, and experts are stacked as experts.gate_up_proj and
// experts.down_proj.
package models
