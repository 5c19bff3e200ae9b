// Package tokenizer turns text into token ids and back, as a Hugging Face tokenizer.json describes, and gives the ids
// that Hugging Face's tokenizers library gives.
//
// It has WordPiece (BERT, MiniLM), byte-level BPE (GPT-2, RoBERTa, SmolLM2, Llama 3, Qwen) and SentencePiece-style BPE
// (Llama 2, Mixtral). A file that needs anything else, such as Unigram, is refused with an error that names the setting
// and matches [errors.ErrUnsupported]. As in transformers, the file's truncation and padding are not applied: see
// [Tokenizer.EncodeTruncated].
package tokenizer
