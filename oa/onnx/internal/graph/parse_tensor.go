package graph

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	maxDenseBytes = 1 << 28 // of all sparse tensors together
	maxSharing    = 4       // how often, on average, tensors may claim each byte of an external file
)

// ParseTensor reads a file that holds one tensor.
func ParseTensor(data []byte) (*Tensor, error) {
	r := &reader{source: Source{bytes.NewReader(data), int64(len(data))}}
	t := r.tensor(whole(r.source))
	return t, r.err
}

func (r *reader) tensor(f field) *Tensor {
	t := &Tensor{}
	var varints []byte
	place, external := map[string]string{}, false
	for f := range r.fields(f) {
		switch f.number {
		case 1:
			t.Dims = r.integers(t.Dims, f)
		case 2:
			t.Elem = Elem(r.integer(f))
		case 3:
			r.failf("a tensor is stored in segments")
		case 4:
			t.data = r.packed(t.data, f, protowire.Fixed32Type)
		case 10:
			t.data = r.packed(t.data, f, protowire.Fixed64Type)
		case 5, 7, 11:
			varints = r.packed(varints, f, protowire.VarintType)
		case 6:
			t.Strings = append(t.Strings, r.text(f))
		case 8:
			t.Name = r.text(f)
		case 9:
			t.source, t.span = r.source, r.payload(f)
		case 13:
			key, value := r.pair(f)
			place[key] = value
		case 14:
			external = r.integer(f) != 0
		}
	}
	if !r.checkDims(t) || !t.Elem.Supported() {
		return t
	}
	need := (int64(t.Count())*int64(t.Elem.Bits()) + 7) / 8
	if external {
		r.locate(t, place, need)
	}
	if len(varints) > 0 && t.Elem != String {
		t.data = append(t.data, r.repack(varints, t.Elem.Bits())...)
	}
	switch have := int64(len(t.data)) + t.end - t.start; {
	case t.Elem == String && len(t.Strings) != t.Count():
		r.failf("tensor %.200q of shape %v has %d strings", t.Name, t.Dims, len(t.Strings))
	case have != need || len(t.data) > 0 && t.end > t.start:
		r.failf("tensor %.200q, %v %v, needs %d bytes and has %d", t.Name, t.Elem, t.Dims, need, have)
	}
	return t
}

func (r *reader) checkDims(t *Tensor) bool {
	count := 1
	for _, extent := range t.Dims {
		if extent < 0 || extent > math.MaxInt32 || count*max(extent, 1) > math.MaxInt32 {
			r.failf("tensor %.200q has a negative extent, or more than 2^31-1 elements: %v", t.Name, t.Dims[:min(len(t.Dims), 8)])
			break
		}
		count *= max(extent, 1)
	}
	return r.err == nil
}

// repack turns a list of integers into raw data. Those for types of 2 and 4 bits are whole bytes already.
func (r *reader) repack(varints []byte, bits int) (raw []byte) {
	used := 0
	for value := range r.varints(varints) {
		if bits != 6 {
			raw = binary.LittleEndian.AppendUint64(raw, value)[:len(raw)+max(bits/8, 1)]
			continue
		}
		shifted := value & 63 << (used % 8)
		raw = append(raw, 0, 0)
		raw[used/8] |= byte(shifted)
		raw[used/8+1] |= byte(shifted >> 8)
		used += bits
		raw = raw[:(used+7)/8]
	}
	return raw
}

func (r *reader) locate(t *Tensor, place map[string]string, need int64) {
	if r.external == nil {
		r.failf("tensor %.200q is in another file, which only a model loaded from a path can read", t.Name)
		return
	}
	source, err := r.external(place["location"])
	if err != nil {
		r.err = fmt.Errorf("tensor %.200q: %w", t.Name, err)
		return
	}
	offset, badOffset := strconv.ParseInt(cmp.Or(place["offset"], "0"), 10, 64)
	length, badLength := strconv.ParseInt(cmp.Or(place["length"], "0"), 10, 64)
	length = cmp.Or(length, need)
	if badOffset != nil || badLength != nil || offset < 0 || length < 0 || offset > source.Size-length {
		r.failf("tensor %.200q lies outside %.200q, which has %d bytes", t.Name, place["location"], source.Size)
		return
	}
	if r.claimed[source] += length; r.claimed[source] > maxSharing*source.Size {
		r.failf("the tensors in %.200q overlap, and add up to more than %d times its size", place["location"], maxSharing)
	}
	t.source, t.span = source, span{offset, offset + length}
}

func (r *reader) sparse(f field) *Tensor {
	t, values, indices := &Tensor{unpacked: true}, &Tensor{}, &Tensor{}
	for f := range r.fields(f) {
		switch f.number {
		case 1:
			values = r.tensor(f)
		case 2:
			indices = r.tensor(f)
		case 3:
			t.Dims = r.integers(t.Dims, f)
		}
	}
	t.Name, t.Elem = values.Name, values.Elem
	if !r.checkDims(t) {
		return t
	}
	size, count := t.Elem.DType().Size(), values.Count()
	linear := slices.Equal(indices.Dims, []int{count})
	if t.Elem.Bits() == 0 || indices.Elem != Int64 || !linear && !slices.Equal(indices.Dims, []int{count, len(t.Dims)}) {
		r.failf("sparse tensor %.200q must have numbers for values, and an int64 index for each", t.Name)
	} else if r.denseBytes += int64(size) * int64(t.Count()); r.denseBytes > maxDenseBytes {
		r.failf("the sparse tensors would take more than %d bytes", maxDenseBytes)
	} else if linear {
		r.scatter(t, values, indices, []int{t.Count()})
	} else {
		r.scatter(t, values, indices, t.Dims)
	}
	return t
}

func (r *reader) scatter(t, values, indices *Tensor, dims []int) {
	from, err := values.Bytes()
	places, other := indices.Bytes()
	if r.err = cmp.Or(err, other); r.err != nil {
		return
	}
	size := t.Elem.DType().Size()
	t.data = make([]byte, size*t.Count())
	for element := range slices.Chunk(from, size) {
		at := 0
		for _, extent := range dims {
			index := binary.LittleEndian.Uint64(places)
			if index >= uint64(extent) {
				r.failf("sparse tensor %.200q has an index outside its shape %v", t.Name, t.Dims)
				return
			}
			at, places = at*extent+int(index), places[8:]
		}
		copy(t.data[at*size:], element)
	}
}
