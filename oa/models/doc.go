// Package models runs published transformer models, as Hugging Face's transformers saves them, and gives its answers.
//
// An [Encoder] turns texts into vectors with a BERT, such as sentence-transformers/all-MiniLM-L6-v2. A [Decoder]
// continues a prompt with GPT-2, Llama, Mistral, Mixtral, Qwen2, Qwen3 or Qwen3-MoE. Both load from a folder or by a
// Hub name, as package hub describes, and both serve many goroutines at once.
//
// Weights in F16 or BF16 keep that width in memory, and all arithmetic is F32. An architecture or a setting that is not
// implemented is refused at load, with an error that names it and matches [oa.ErrUnsupported].
package models
