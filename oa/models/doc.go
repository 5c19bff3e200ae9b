// Package models runs published transformer models, as Hugging Face's transformers saves them, and gives its answers.
//
// An [Encoder] turns texts into vectors with a BERT, such as sentence-transformers/all-MiniLM-L6-v2. A [Decoder]
// continues a prompt with any architecture of package family, to which a program can add. Both load from a folder or by
// a Hub name, as package hub describes, and both serve many goroutines at once. The Model of either is modules of
// package nn, which can be listed, replaced and trained, and its Save writes them for transformers.
//
// Weights in F16 or BF16 keep that width in memory, and all arithmetic is F32. An architecture or a setting that is not
// implemented is refused at load, with an error that names it and matches [oa.ErrUnsupported].
package models
