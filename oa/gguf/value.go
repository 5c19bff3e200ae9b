package gguf

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/scoria-ml/scoria/oa"
)

// The largest vocabularies take a tenth of this.
const maxHeaderBytes = 128 << 20

const arrayKind = 9

// kinds has a zero of each type of value, at the number that a file gives it.
var kinds = []any{
	uint8(0), int8(0), uint16(0), int16(0), uint32(0), int32(0), float32(0), false, "", nil, uint64(0), int64(0), float64(0),
}

var little = binary.LittleEndian

// A decoder reads a header. After its first failure it returns zeros.
type decoder struct {
	in       *bufio.Reader
	at, size int64
	err      error
	scratch  [8]byte
}

func (d *decoder) fail(format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf(format, args...)
	}
}

// fits reports whether count items of at least each bytes can follow. Nothing is allocated before it is asked.
func (d *decoder) fits(count uint64, each int) bool {
	if count > uint64(d.size-d.at)/uint64(each) {
		d.fail("the file is truncated or damaged: its header runs past its %d bytes", d.size)
	} else if count > uint64(maxHeaderBytes-d.at)/uint64(each) {
		d.fail("the header is over the limit of %d bytes", maxHeaderBytes)
	}
	return d.err == nil
}

func (d *decoder) fill(data []byte) []byte {
	clear(data)
	if d.fits(uint64(len(data)), 1) {
		_, d.err = io.ReadFull(d.in, data)
		d.at += int64(len(data))
	}
	return data
}

func (d *decoder) uint32() uint32 { return little.Uint32(d.fill(d.scratch[:4])) }
func (d *decoder) uint64() uint64 { return little.Uint64(d.fill(d.scratch[:])) }

func (d *decoder) string() string {
	length := d.uint64()
	if !d.fits(length, 1) {
		return ""
	}
	return string(d.fill(make([]byte, length)))
}

func (d *decoder) value() any {
	kind := d.uint32()
	if kind == arrayKind {
		return d.array(d.uint32(), d.uint64())
	}
	if one := d.array(kind, 1); one != nil {
		return reflect.ValueOf(one).Index(0).Interface()
	}
	return nil
}

func (d *decoder) array(kind uint32, count uint64) any {
	if kind >= uint32(len(kinds)) {
		d.fail("the file is damaged: there is no type of value %d", kind)
		return nil
	}
	switch zero := kinds[kind].(type) {
	case nil:
		d.fail("arrays of arrays are %w", oa.ErrUnsupported)
	case string:
		if d.fits(count, 8) {
			texts := make([]string, count)
			for i := 0; i < len(texts) && d.err == nil; i++ {
				texts[i] = d.string()
			}
			return texts
		}
	default:
		if each := binary.Size(zero); d.fits(count, each) {
			values := reflect.MakeSlice(reflect.SliceOf(reflect.TypeOf(zero)), int(count), int(count)).Interface()
			if data := d.fill(make([]byte, int(count)*each)); d.err == nil {
				_, d.err = binary.Decode(data, little, values)
			}
			return values
		}
	}
	return nil
}

func appendString(out []byte, text string) []byte {
	return append(little.AppendUint64(out, uint64(len(text))), text...)
}

func appendValue(out []byte, value any) ([]byte, error) {
	if value == nil {
		return nil, errors.New("it is nil")
	}
	element := reflect.TypeOf(value)
	isArray := element.Kind() == reflect.Slice
	if isArray {
		element, out = element.Elem(), little.AppendUint32(out, arrayKind)
	}
	kind := slices.IndexFunc(kinds, func(zero any) bool { return reflect.TypeOf(zero) == element })
	if kind < 0 {
		return nil, fmt.Errorf("GGUF has no type for %T", value)
	}
	if out = little.AppendUint32(out, uint32(kind)); isArray {
		out = little.AppendUint64(out, uint64(reflect.ValueOf(value).Len()))
	}
	switch value := value.(type) {
	case string:
		return appendString(out, value), nil
	case []string:
		for _, text := range value {
			out = appendString(out, text)
		}
		return out, nil
	}
	return binary.Append(out, little, value)
}
