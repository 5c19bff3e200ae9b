// Package quant converts between float32 and the block formats of GGUF files.
package quant

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Format is a way to store numbers. Its value is that of the tensor type in GGUF.
type Format uint8

// The formats that this package reads and writes.
const (
	F32   Format = 0
	F16   Format = 1
	Q4_0  Format = 2
	Q4_1  Format = 3
	Q5_0  Format = 6
	Q5_1  Format = 7
	Q8_0  Format = 8
	Q2K   Format = 10
	Q3K   Format = 11
	Q4K   Format = 12
	Q5K   Format = 13
	Q6K   Format = 14
	IQ4NL Format = 20
	IQ4XS Format = 23
	BF16  Format = 30
	MXFP4 Format = 39
)

// unsupported names GGUF's other tensor types, so that a refusal can.
var unsupported = map[Format]string{
	4: "Q4_2", 5: "Q4_3", 9: "Q8_1", 15: "Q8_K", 16: "IQ2_XXS", 17: "IQ2_XS", 18: "IQ3_XXS", 19: "IQ1_S", 21: "IQ3_S",
	22: "IQ2_S", 24: "I8", 25: "I16", 26: "I32", 27: "I64", 28: "F64", 29: "IQ1_M", 31: "Q4_0_4_4", 32: "Q4_0_4_8",
	33: "Q4_0_8_8", 34: "TQ1_0", 35: "TQ2_0", 36: "IQ4_NL_4_4", 37: "IQ4_NL_4_8", 38: "IQ4_NL_8_8", 40: "NVFP4",
	41: "Q1_0", 42: "Q2_0", 43: "F8_E4M3",
}

// Formats returns every supported format, in the order of their values.
func Formats() []Format { return slices.Sorted(maps.Keys(layouts)) }

// Parse returns the supported format of a name such as "Q4_K", in either case.
func Parse(name string) (Format, error) {
	for f, l := range layouts {
		if strings.EqualFold(name, l.name) {
			return f, nil
		}
	}
	return 0, fmt.Errorf("the format %q is not one of %v", name, Formats())
}

// String returns the name that GGUF's tools use, such as "Q4_K".
func (f Format) String() string {
	if l, ok := layouts[f]; ok {
		return l.name
	}
	if name, ok := unsupported[f]; ok {
		return name
	}
	return fmt.Sprintf("type %d", uint8(f))
}

// Supported reports whether Encode and Decode take the format.
func (f Format) Supported() bool { return layouts[f] != nil }

// BlockLen returns how many numbers are stored together, or 0 for an unsupported format.
func (f Format) BlockLen() int {
	if !f.Supported() {
		return 0
	}
	return layouts[f].length
}

// BlockBytes returns the size of a block, or 0 for an unsupported format.
func (f Format) BlockBytes() int {
	if !f.Supported() {
		return 0
	}
	return layouts[f].bytes
}

// Bytes returns the size of count numbers, which fill whole blocks.
func (f Format) Bytes(count int) int { return count / max(f.BlockLen(), 1) * f.BlockBytes() }

// layoutFor checks that count numbers take exactly size bytes.
func (f Format) layoutFor(count, size int) (*layout, error) {
	switch l := layouts[f]; {
	case l == nil:
		return nil, fmt.Errorf("the format %v is not supported", f)
	case count%l.length != 0:
		return nil, fmt.Errorf("%d numbers do not fill blocks of %v, which hold %d", count, f, l.length)
	case size != f.Bytes(count):
		return nil, fmt.Errorf("%d numbers take %d bytes in %v, not %d", count, f.Bytes(count), f, size)
	default:
		return l, nil
	}
}
