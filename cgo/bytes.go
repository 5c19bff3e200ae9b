package cgo

// Bytes says where a tensor's bytes are: in Data, or at Offset in a File unless that is negative.
type Bytes struct {
	Data         []byte
	File         int
	Offset, Size int64
}
