// Package safetensors reads and writes tensors in the safetensors format, in every dtype that oa has.
//
// [Load] and [Save] handle a whole file. [Open] reads only the header, so that a program can look at the metadata and
// shapes, and load the tensors that it needs one at a time. Load and Open also take the model.safetensors.index.json of a
// sharded model.
//
// Every claim of a header is checked against the file's size before a tensor is allocated. Data moves a mebibyte at a
// time, so that no tensor is held twice, and need not be aligned. Files are read, not mapped: one that shrinks while it is
// open gives an error.
package safetensors
