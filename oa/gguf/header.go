package gguf

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"math/bits"
	"slices"

	"github.com/scoria-ml/scoria/internal/quant"
	"github.com/scoria-ml/scoria/oa"
)

const (
	magic            = "GGUF"
	version          = 3
	alignmentKey     = "general.alignment"
	defaultAlignment = 32
	maxAlignment     = 1 << 21
	maxRank          = 4
	maxEntries       = 1 << 16 // of keys, and of tensors
	maxNameBytes     = 1 << 10 // of a key or a tensor
)

// Info describes a tensor of a file.
type Info struct {
	Name   string
	Format Format
	Shape  []int
}

// size checks a description, and returns the bytes that the tensor takes.
func (t Info) size() (int64, error) {
	format := quant.Format(t.Format)
	if !format.Supported() {
		return 0, fmt.Errorf("its format %v is %w: the formats are %v", format, oa.ErrUnsupported, quant.Formats())
	}
	if len(t.Shape) > maxRank {
		return 0, fmt.Errorf("%w: it has %d axes, and the format allows %d", oa.ErrShape, len(t.Shape), maxRank)
	}
	count, row := 1, 1
	for _, row = range t.Shape {
		if row < 0 || row > math.MaxInt32 || float64(count)*float64(row) > 1<<50 {
			return 0, fmt.Errorf("%w: %v is negative or too large", oa.ErrShape, t.Shape)
		}
		count *= row
	}
	if row%format.BlockLen() != 0 {
		return 0, fmt.Errorf("%w: the rows of %v do not fill blocks of %v, which hold %d", oa.ErrShape, t.Shape, format, format.BlockLen())
	}
	return int64(format.Bytes(count)), nil
}

type entry struct {
	Info
	start, bytes int64
}

type header struct {
	metadata map[string]any
	entries  []entry
}

func readHeader(r io.Reader, size int64) (*header, error) {
	d := &decoder{in: bufio.NewReaderSize(r, 1<<16), size: size}
	if string(d.fill(make([]byte, len(magic)))) != magic {
		return nil, cmp.Or(d.err, errors.New("it is not a GGUF file, which starts with those four letters"))
	}
	switch v := d.uint32(); {
	case v == 2 || v == version:
	case v != 0 && bits.ReverseBytes32(v) <= version:
		d.fail("big-endian files are %w", oa.ErrUnsupported)
	default:
		d.fail("GGUF version %d is %w: the versions are 2 and 3", v, oa.ErrUnsupported)
	}
	tensors, keys := d.uint64(), d.uint64()
	if max(tensors, keys) > maxEntries {
		d.fail("it claims %d tensors and %d keys, and the limit of each is %d", tensors, keys, maxEntries)
	}
	if d.err != nil {
		return nil, d.err
	}
	h := &header{metadata: map[string]any{}}
	for range keys {
		key := d.name()
		if h.metadata[key] != nil {
			d.fail("it appears twice")
		}
		if h.metadata[key] = d.value(); d.err != nil {
			return nil, about("key", key, d.err)
		}
	}
	for range tensors {
		e := d.entry()
		if d.err != nil {
			return nil, about("tensor", e.Name, d.err)
		}
		h.entries = append(h.entries, e)
	}
	return h, h.place(d.at, size)
}

// about names what an error concerns, if the file got as far as its name.
func about(kind, name string, err error) error {
	if name == "" {
		return err
	}
	return fmt.Errorf("%s %.100q: %w", kind, name, err)
}

func (d *decoder) name() string {
	length := d.uint64()
	if length == 0 || length > maxNameBytes {
		d.fail("the file is damaged: the name at byte %d has %d bytes, and not 1 to %d", d.at, length, maxNameBytes)
		return ""
	}
	if name := d.fill(make([]byte, length)); d.err == nil {
		return string(name)
	}
	return ""
}

func (d *decoder) entry() (e entry) {
	e.Name = d.name()
	rank := d.uint32()
	if rank > maxRank {
		d.fail("the file is damaged: it has %d axes, and the format allows %d", rank, maxRank)
		return e
	}
	e.Shape = make([]int, rank)
	for i := range slices.Backward(e.Shape) {
		e.Shape[i] = int(d.uint64())
	}
	format := d.uint32()
	if format > math.MaxUint8 {
		d.fail("its format, type %d, is %w", format, oa.ErrUnsupported)
	}
	e.Format, e.start = Format(format), int64(min(d.uint64(), 1<<62))
	if d.err == nil {
		e.bytes, d.err = e.size()
	}
	return e
}

func alignmentOf(metadata map[string]any) (int64, error) {
	value, present := metadata[alignmentKey]
	if !present {
		return defaultAlignment, nil
	}
	if n, _ := value.(uint32); bits.OnesCount32(n) == 1 && n >= 8 && n <= maxAlignment {
		return int64(n), nil
	}
	return 0, fmt.Errorf("%s must be a uint32 that is a power of two from 8 to %d", alignmentKey, maxAlignment)
}

func padding(size, alignment int64) int64 { return -size & (alignment - 1) }

// place turns the tensors' offsets into positions in the file, and requires them to lie apart and within it.
func (h *header) place(headerBytes, size int64) error {
	alignment, err := alignmentOf(h.metadata)
	if err != nil {
		return err
	}
	slices.SortStableFunc(h.entries, func(a, b entry) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.bytes, b.bytes)) })
	var end int64
	for i := range h.entries {
		e := &h.entries[i]
		switch e.start += headerBytes + padding(headerBytes, alignment); {
		case e.start+e.bytes > size:
			return fmt.Errorf("the file is truncated or damaged: tensor %q ends at byte %d of %d", e.Name, e.start+e.bytes, size)
		case e.start%alignment != 0:
			return fmt.Errorf("the file is damaged: tensor %q is not aligned to %d bytes", e.Name, alignment)
		case e.start < end:
			return fmt.Errorf("the file is damaged: tensor %q overlaps %q", e.Name, h.entries[i-1].Name)
		}
		end = e.start + e.bytes
	}
	return nil
}
