package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/scoria-ml/scoria/internal/tensorfile"
	"github.com/scoria-ml/scoria/oa"
)

// The header is parsed here because npyio panics on some damaged headers, and allocates whatever length one claims.

const (
	magic          = "\x93NUMPY"
	maxHeaderBytes = 1 << 16
	alignment      = 64
)

var codes = map[oa.DType]string{
	oa.Bool: "b1", oa.U8: "u1", oa.U16: "u2", oa.U32: "u4", oa.U64: "u8", oa.I8: "i1", oa.I16: "i2", oa.I32: "i4",
	oa.I64: "i8", oa.F16: "f2", oa.F32: "f4", oa.F64: "f8",
}

type header struct {
	dtype              oa.DType
	shape              []int
	bigEndian, fortran bool
}

// readHeader reads up to the data of a file of that size, and checks that the array fills the rest.
func readHeader(r io.Reader, size int64) (*header, error) {
	left := size
	take := func(count int64) ([]byte, error) {
		if left -= count; left < 0 {
			return nil, fmt.Errorf("the file is truncated: its %d bytes end within the header", size)
		}
		data := make([]byte, count)
		_, err := io.ReadFull(r, data)
		return data, err
	}
	start, err := take(int64(len(magic)) + 2)
	if err != nil {
		return nil, err
	}
	major := start[len(magic)]
	switch {
	case strings.HasPrefix(string(start), "PK"):
		return nil, errors.New("it is a zip archive, such as .npz: unzip it to get .npy files")
	case !strings.HasPrefix(string(start), magic):
		return nil, errors.New("it is not a .npy file")
	case major < 1 || major > 3:
		return nil, fmt.Errorf("%w version %d of the format", oa.ErrUnsupported, major)
	}
	field, err := take(2 * int64(min(major, 2))) // 16 bits in version 1, then 32
	if err != nil {
		return nil, err
	}
	length := binary.LittleEndian.Uint32(append(field, 0, 0))
	if length > maxHeaderBytes {
		return nil, fmt.Errorf("the header claims %d bytes, over the limit of %d", length, maxHeaderBytes)
	}
	text, err := take(int64(length))
	if err != nil {
		return nil, err
	}
	h, err := parseHeader(string(text))
	if err != nil {
		return nil, err
	}
	switch need, ok := tensorfile.ByteSize(h.dtype, h.shape); {
	case !ok:
		return nil, fmt.Errorf("the header has the impossible shape %v", h.shape)
	case need > left:
		return nil, fmt.Errorf("the file is truncated: %v %v takes %d bytes, and there are %d", h.dtype, h.shape, need, left)
	case need < left:
		return nil, fmt.Errorf("%d bytes follow the array, %v %v: the file is damaged or holds several", left-need, h.dtype, h.shape)
	}
	return h, nil
}

// The header is a Python dictionary with three keys, which writers other than NumPy order, quote and space as they like.
var (
	descrField = regexp.MustCompile(`['"]descr['"]\s*:\s*(?:\[|['"]([<>|=]?)([^'"]*)['"])`)
	orderField = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)\b`)
	shapeField = regexp.MustCompile(`['"]shape['"]\s*:\s*\(\s*((?:\d+L?\s*,\s*)*(?:\d+L?\s*)?)\)`)
	extents    = regexp.MustCompile(`\d+`)
)

func parseHeader(text string) (*header, error) {
	descr, order, shape := descrField.FindStringSubmatch(text), orderField.FindStringSubmatch(text), shapeField.FindStringSubmatch(text)
	if descr == nil || order == nil || shape == nil {
		return nil, errors.New("the header is damaged: it needs a descr, a fortran_order and a shape")
	}
	if strings.HasSuffix(descr[0], "[") {
		return nil, fmt.Errorf("%w: the array has named fields", oa.ErrUnsupported)
	}
	h := &header{bigEndian: descr[1] == ">", fortran: order[1] == "True"}
	for _, digits := range extents.FindAllString(shape[1], -1) {
		extent, err := strconv.Atoi(digits)
		if err != nil {
			return nil, fmt.Errorf("the header has the impossible extent %s", digits)
		}
		h.shape = append(h.shape, extent)
	}
	for dtype, code := range codes {
		if code == descr[2] {
			h.dtype = dtype
			return h, nil
		}
	}
	return nil, fmt.Errorf("%w dtype %q: only booleans, integers and floats of up to 64 bits can be read",
		oa.ErrUnsupported, descr[1]+descr[2])
}

func encodeHeader(dtype oa.DType, shape []int) ([]byte, error) {
	code, known := codes[dtype]
	if !known {
		return nil, fmt.Errorf("%w: NumPy has no %v: cast it to F32 first", oa.ErrDType, dtype)
	}
	order := "<"
	if dtype.Size() == 1 {
		order = "|"
	}
	tuple := strings.ReplaceAll(strings.Trim(fmt.Sprint(shape), "[]"), " ", ", ")
	if len(shape) == 1 {
		tuple += ","
	}
	text := fmt.Sprintf("{'descr': '%s%s', 'fortran_order': False, 'shape': (%s), }", order, code, tuple)
	start := []byte(magic + "\x01\x00")
	text += strings.Repeat(" ", -(len(start)+2+len(text)+1)&(alignment-1)) + "\n"
	return append(binary.LittleEndian.AppendUint16(start, uint16(len(text))), text...), nil
}
