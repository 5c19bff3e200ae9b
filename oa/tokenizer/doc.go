// Package tokenizer turns text into token ids and back. [LoadModel] gives the ids of transformers for a model's files,
// [Load] those of Hugging Face's tokenizers library for a tokenizer.json, and [FromGGUF] those of llama.cpp.
//
// It has WordPiece (BERT, MiniLM), byte-level BPE (GPT-2, SmolLM2, Llama 3, Qwen, gpt-oss) and SentencePiece-style BPE
// (Llama 2, Mixtral, Gemma, Phi-3). A file that needs anything else, such as Unigram, is refused with an error that names
// the setting and matches [errors.ErrUnsupported]. As in transformers, a text is cut only on request: see
// [Tokenizer.EncodeTruncated].
package tokenizer
