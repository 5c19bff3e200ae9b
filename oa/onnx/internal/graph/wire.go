package graph

import (
	"fmt"
	"io"
	"iter"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/scoria-ml/scoria/oa"
)

// These bound what a small file can ask for. The largest exported models have a few hundred thousand messages.
const (
	maxMessages = 1 << 22
	maxDepth    = 100 // messages within messages; a subgraph takes three
	windowSize  = 1 << 16
)

// Source is a file, or bytes that stand for one.
type Source struct {
	io.ReaderAt
	Size int64
}

// span is a range of a source.
type span struct{ start, end int64 }

// field is a number, or the place of some bytes.
type field struct {
	number protowire.Number
	kind   protowire.Type
	value  uint64
	span
}

// reader walks protobuf messages without reading the fields that it passes over. After an error it finds nothing more.
type reader struct {
	source   Source
	external func(location string) (Source, error)
	window   []byte
	windowAt int64
	err      error

	messages, depth int
	denseBytes      int64            // of sparse tensors
	claimed         map[Source]int64 // the bytes that tensors take from each external file
}

func (r *reader) failf(format string, args ...any) {
	if r.err == nil {
		r.err = Invalid(format, args...)
	}
}

// peek returns the bytes of a short span, which last until the next call.
func (r *reader) peek(s span) []byte {
	if s.start < r.windowAt || s.end > r.windowAt+int64(len(r.window)) {
		if r.window == nil {
			r.window = make([]byte, min(windowSize, r.source.Size))
		}
		r.windowAt, r.window = s.start, r.window[:min(windowSize, r.source.Size-s.start)]
		r.read(r.window, s.start)
	}
	return r.window[s.start-r.windowAt : s.end-r.windowAt]
}

func (r *reader) read(into []byte, at int64) {
	if n, err := r.source.ReadAt(into, at); n < len(into) && r.err == nil {
		r.err = err
	}
}

// fields yields those of the message that f holds.
func (r *reader) fields(f field) iter.Seq[field] {
	return func(yield func(field) bool) {
		r.messages++
		r.depth++
		defer func() { r.depth-- }()
		switch {
		case r.messages > maxMessages:
			r.failf("the file has more than %d parts", maxMessages)
		case r.depth > maxDepth:
			r.failf("the file's graphs or types are nested too deeply")
		}
		for rest := r.payload(f); rest.start < rest.end && r.err == nil; {
			if next := r.next(&rest); r.err != nil || !yield(next) {
				return
			}
		}
	}
}

func (r *reader) next(rest *span) (f field) {
	head := r.peek(span{rest.start, min(rest.end, rest.start+20)})
	var tag, size int
	if f.number, f.kind, tag = protowire.ConsumeTag(head); tag > 0 {
		switch f.kind {
		case protowire.VarintType, protowire.BytesType:
			f.value, size = protowire.ConsumeVarint(head[tag:])
		case protowire.Fixed64Type:
			f.value, size = protowire.ConsumeFixed64(head[tag:])
		case protowire.Fixed32Type:
			var word uint32
			word, size = protowire.ConsumeFixed32(head[tag:])
			f.value = uint64(word)
		}
	}
	after := rest.start + int64(tag+size)
	if size <= 0 || f.kind == protowire.BytesType && f.value > uint64(rest.end-after) {
		r.failf("the file is truncated or is not ONNX: bad field at byte %d of %d", rest.start, r.source.Size)
		return f
	}
	if f.kind == protowire.BytesType {
		f.span = span{after, after + int64(f.value)}
		after = f.end
	}
	rest.start = after
	return f
}

func (r *reader) expect(f field, kind protowire.Type) bool {
	if f.kind != kind {
		r.failf("the file is not ONNX: field %d has the wrong encoding", f.number)
	}
	return r.err == nil
}

func (r *reader) payload(f field) span {
	if !r.expect(f, protowire.BytesType) {
		return span{}
	}
	return f.span
}

func (r *reader) bytes(f field) []byte {
	s := r.payload(f)
	data := make([]byte, s.end-s.start)
	if len(data) > windowSize {
		r.read(data, s.start)
	} else if len(data) > 0 {
		copy(data, r.peek(s))
	}
	return data
}

func (r *reader) text(f field) string { return string(r.bytes(f)) }

func (r *reader) integer(f field) int {
	r.expect(f, protowire.VarintType)
	return int(f.value)
}

func (r *reader) float(f field) float64 {
	r.expect(f, protowire.Fixed32Type)
	return float64(math.Float32frombits(uint32(f.value)))
}

// packed appends a repeated number's field in its packed form, whichever form it has.
func (r *reader) packed(to []byte, f field, kind protowire.Type) []byte {
	switch {
	case f.kind == protowire.BytesType && to == nil:
		return r.bytes(f)
	case f.kind == protowire.BytesType:
		return append(to, r.bytes(f)...)
	case !r.expect(f, kind):
		return to
	case kind == protowire.Fixed32Type:
		return protowire.AppendFixed32(to, uint32(f.value))
	case kind == protowire.Fixed64Type:
		return protowire.AppendFixed64(to, f.value)
	}
	return protowire.AppendVarint(to, f.value)
}

func (r *reader) varints(packed []byte) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for len(packed) > 0 {
			value, size := protowire.ConsumeVarint(packed)
			if size < 0 {
				r.failf("a list of integers is truncated")
				return
			}
			if packed = packed[size:]; !yield(value) {
				return
			}
		}
	}
}

func (r *reader) integers(to []int, f field) []int {
	for value := range r.varints(r.packed(nil, f, protowire.VarintType)) {
		to = append(to, int(value))
	}
	return to
}

// failure is an error of one of oa's kinds that does not repeat the kind in its message.
type failure struct {
	kind    error
	message string
}

func (f *failure) Error() string { return f.message }
func (f *failure) Unwrap() error { return f.kind }

// Errorf returns an error of one of oa's kinds.
func Errorf(kind error, format string, args ...any) error {
	return &failure{kind, fmt.Sprintf(format, args...)}
}

// Invalid returns the error for a file that breaks ONNX's rules.
func Invalid(format string, args ...any) error { return Errorf(oa.ErrArgument, format, args...) }
