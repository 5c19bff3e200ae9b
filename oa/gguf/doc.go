// Package gguf reads and writes GGUF files, the format of llama.cpp, in versions 2 and 3.
//
// A file holds metadata and named tensors. [Open] checks the whole header against the file's size, so a damaged or
// truncated file is refused before any tensor is read. To run the model in a file, use models.LoadDecoder.
//
// A value of the metadata is a bool, a string, an integer or float type with a size in its name, or a slice of one of
// those. Shapes are row-major, like all others in Scoria: the file and llama.cpp list the same extents in reverse.
package gguf
