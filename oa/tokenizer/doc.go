// Package tokenizer turns text into token ids and back. [LoadModel] gives the ids of transformers for a model's files,
// [Load] those of Hugging Face's tokenizers library for a tokenizer.json, and [FromGGUF] those of llama.cpp.
//
// It has WordPiece (BERT, MiniLM), byte-level BPE (GPT-2, SmolLM2, Llama 3, Qwen, gpt-oss), SentencePiece-style BPE
// (Llama 2, Mixtral, Gemma, Phi-3) and Unigram (XLM-R). A file that needs anything else is refused with an error that names
// the setting and matches [errors.ErrUnsupported]. As in transformers, a text is cut only on request: see
// [Tokenizer.EncodeTruncated] and [Tokenizer.EncodePair]. [Tokenizer.EncodeOffsets] says where each token lies in the text.
//
// # The parts of tokenizer.json
//
//   - model: WordPiece; Unigram; BPE without dropout, on bytes after a final ByteLevel step, or on characters with or without
//     byte_fallback.
//   - normalizer: BertNormalizer, NFC, NFD, NFKC, NFKD, Lowercase, StripAccents, Strip, Replace, Prepend, Precompiled, Sequence.
//   - pre_tokenizer: BertPreTokenizer, ByteLevel, Metaspace, Split, Digits, Punctuation, Whitespace, WhitespaceSplit, Sequence.
//   - post_processor: TemplateProcessing, BertProcessing, RobertaProcessing, ByteLevel, Sequence.
//   - decoder: WordPiece, ByteLevel, Metaspace; a Sequence of Replace, ByteFallback, Fuse and Strip, in that order.
//   - added_tokens: with single_word, lstrip, rstrip, normalized and special.
//
// The split patterns of GPT-2, Llama 3 and Qwen have scanners of their own. Any other runs on package regexp, with Go's
// Unicode tables. It may look ahead by one character at the end of an alternative, as \s+(?!\S) does, and may not use
// look-behind, possessive quantifiers, ^, $ or \w. Where a run of fallback bytes is not all UTF-8, the whole characters
// are decoded, while the tokenizers library gives U+FFFD for every byte.
//
// # The keys of tokenizer_config.json
//
//   - tokenizer_class, or else model_type: the BERT, MPNet, RoBERTa, XLM-R, CamemBERT, GPT-2, GPT-NeoX, Qwen2, Llama,
//     Code Llama and Gemma classes build their own steps, by do_lower_case, strip_accents, tokenize_chinese_chars, add_prefix_space and legacy.
//     PreTrainedTokenizerFast keeps the file's steps, and any other class is refused.
//   - added_tokens_decoder adds tokens, or changes their flags. Without it, special_tokens_map.json and added_tokens.json do.
//   - eos_token, any other *_token, and extra_special_tokens are special tokens. The first ends a generation.
//   - model_input_names, or else the class, says whether a pair has token types. trim_offsets applies to RoBERTa.
//   - split_special_tokens makes a special token in the text ordinary text.
//   - model_max_length and truncation_side are an encoder's limit, and the end that a long text loses.
//   - clean_up_tokenization_spaces applies to WordPiece, and is refused with BPE.
//   - add_bos_token and add_eos_token count only in [Options]. As in transformers 5, the file's post_processor decides.
//   - fix_mistral_regex, fast_tokenizer_files and init_inputs are refused.
//
// LoadModel departs from AutoTokenizer where that would give a model other ids than it was trained on. The GPT-2, GPT-NeoX
// and RoBERTa classes keep a file's further split steps, such as SmolLM2's at digits, and a class that is made for another
// kind of vocabulary leaves the file as it is.
//
// # GGUF vocabularies
//
// The model is llama, bert, t5, or gpt2 with the pre-tokenizer of GPT-2, RoBERTa,
// SmolLM, StarCoder, Llama 3, Qwen2, gpt-oss, Tekken or Falcon.
// llama.cpp's ids differ from transformers' in a few places. It skips NFC, so Qwen reads decomposed accents otherwise. It
// tells capitals from small letters only in ASCII for gpt-oss and Tekken. With llama, it adds a space after every special token.
package tokenizer
