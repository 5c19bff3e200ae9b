package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/scoria-ml/scoria/internal/tensorfile"
	"github.com/scoria-ml/scoria/oa"
)

const (
	lengthBytes    = 8           // the header's length comes first
	maxHeaderBytes = 100_000_000 // the format's own limit
	metadataKey    = "__metadata__"
)

var dtypes = map[string]oa.DType{
	"BOOL": oa.Bool, "U8": oa.U8, "U16": oa.U16, "U32": oa.U32, "U64": oa.U64, "I8": oa.I8, "I16": oa.I16,
	"I32": oa.I32, "I64": oa.I64, "F16": oa.F16, "BF16": oa.BF16, "F32": oa.F32, "F64": oa.F64,
}

// entry is a tensor's record in the header.
type entry struct {
	DType   string  `json:"dtype"`
	Shape   []int   `json:"shape"`
	Offsets []int64 `json:"data_offsets"` // start and end, counted from the end of the header
}

type header struct {
	entries   map[string]entry
	metadata  map[string]string
	dataStart int64
}

// readHeader returns the header of a file of that size, once all its claims hold.
func readHeader(r io.ReaderAt, size int64) (*header, error) {
	if size < lengthBytes {
		return nil, fmt.Errorf("the file is truncated: it has %d bytes, too few for a header", size)
	}
	var start [lengthBytes]byte
	if _, err := r.ReadAt(start[:], 0); err != nil {
		return nil, err
	}
	length := binary.LittleEndian.Uint64(start[:])
	switch {
	case string(start[:]) == "version ":
		return nil, errors.New("it is a Git LFS pointer, not the weights: run git lfs pull")
	case length > maxHeaderBytes && bytes.HasPrefix(start[:], []byte("PK\x03\x04")):
		return nil, errors.New("it is a zip archive, such as torch.save writes, not a safetensors file")
	case length > maxHeaderBytes:
		return nil, fmt.Errorf("it is not a safetensors file: its header would have %d bytes, over the limit of %d",
			length, maxHeaderBytes)
	case int64(length) > size-lengthBytes:
		return nil, fmt.Errorf("the file is truncated: it has %d bytes, and its header alone needs %d", size, length+lengthBytes)
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(io.NewSectionReader(r, lengthBytes, int64(length)), text); err != nil {
		return nil, err
	}
	h := &header{entries: map[string]entry{}, dataStart: lengthBytes + int64(length)}
	if err := h.parse(text); err != nil {
		return nil, fmt.Errorf("the header is damaged: %w", err)
	}
	return h, h.checkLayout(size - h.dataStart)
}

// parse goes key by key, since decoding into a map would hide a repeated name.
func (h *header) parse(text []byte) error {
	if !utf8.Valid(text) || !json.Valid(text) {
		return errors.New("it is not JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	if first, err := decoder.Token(); err != nil || first != json.Delim('{') {
		return errors.New("it is not a JSON object")
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		name, _ := key.(string)
		if name == metadataKey {
			if err := decoder.Decode(&h.metadata); err != nil {
				return fmt.Errorf("metadata must map text to text: %w", err)
			}
			continue
		}
		if _, repeated := h.entries[name]; repeated {
			return fmt.Errorf("tensor %q appears twice", name)
		}
		var e entry
		if err := decoder.Decode(&e); err != nil {
			return fmt.Errorf("tensor %q: %w", name, err)
		}
		if err := e.check(); err != nil {
			return fmt.Errorf("tensor %q %w", name, err)
		}
		h.entries[name] = e
	}
	return nil
}

func (e entry) check() error {
	if e.DType == "" || e.Shape == nil || len(e.Offsets) != 2 {
		return errors.New("needs a dtype, a shape and two data_offsets")
	}
	if e.Offsets[0] < 0 || e.Offsets[1] < e.Offsets[0] {
		return fmt.Errorf("has the impossible data_offsets %v", e.Offsets)
	}
	dtype, known := dtypes[e.DType]
	if !known {
		return nil // refused if it is asked for, so that the file's other tensors stay readable
	}
	need, ok := tensorfile.ByteSize(dtype, e.Shape)
	if !ok {
		return fmt.Errorf("has the impossible shape %v", e.Shape)
	}
	if have := e.Offsets[1] - e.Offsets[0]; have != need {
		return fmt.Errorf("is %s %v, which takes %d bytes, but its data_offsets %v span %d", e.DType, e.Shape, need, e.Offsets, have)
	}
	return nil
}

// checkLayout requires the tensors to tile the data, as the format does. So all of them together never outgrow the file.
func (h *header) checkLayout(dataBytes int64) error {
	var end int64
	for _, name := range h.inFileOrder() {
		offsets := h.entries[name].Offsets
		switch {
		case offsets[1] > dataBytes:
			return fmt.Errorf("the file is truncated: tensor %q ends at byte %d of the data, and there are %d",
				name, offsets[1], dataBytes)
		case offsets[0] < end:
			return fmt.Errorf("the header is damaged: tensor %q overlaps the one before it", name)
		case offsets[0] > end:
			return fmt.Errorf("the header is damaged: %d bytes before tensor %q belong to no tensor", offsets[0]-end, name)
		}
		end = offsets[1]
	}
	if end != dataBytes {
		return fmt.Errorf("the file is damaged: its last %d bytes belong to no tensor", dataBytes-end)
	}
	return nil
}

func (h *header) inFileOrder() []string {
	return slices.SortedFunc(maps.Keys(h.entries), func(a, b string) int {
		return cmp.Or(slices.Compare(h.entries[a].Offsets, h.entries[b].Offsets), cmp.Compare(a, b))
	})
}
