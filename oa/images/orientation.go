package images

import (
	"bytes"
	"encoding/binary"
	"image"
	"regexp"
)

const exifPrefix = "Exif\x00\x00"

// orientation says how to stand stored pixels upright: by these mirrorings, and then a transposition.
type orientation struct{ mirrorsX, mirrorsY, transposes bool }

// orientations are by the value of EXIF's tag.
var orientations = map[int]orientation{
	2: {true, false, false}, 3: {true, true, false}, 4: {false, true, false},
	5: {false, false, true}, 6: {false, true, true}, 7: {true, true, true}, 8: {true, false, true},
}

var xmpOrientation = regexp.MustCompile(`tiff:Orientation(?:="|>)([0-9])`)

func (o *outline) orientation() orientation {
	if value, found := exifOrientation(bytes.TrimPrefix(o.exif, []byte(exifPrefix))); found {
		return orientations[value]
	}
	if match := xmpOrientation.FindSubmatch(o.xmp); match != nil {
		return orientations[int(match[1][0]-'0')]
	}
	return orientation{}
}

// exifOrientation looks in the first directory of a TIFF structure.
func exifOrientation(tiff []byte) (value int, found bool) {
	const tag, long, entryBytes = 0x112, 4, 12
	var order binary.ByteOrder
	switch {
	case len(tiff) < 8:
		return 0, false
	case string(tiff[:2]) == "II":
		order = binary.LittleEndian
	case string(tiff[:2]) == "MM":
		order = binary.BigEndian
	default:
		return 0, false
	}
	start := int(order.Uint32(tiff[4:]))
	if start+2 > len(tiff) {
		return 0, false
	}
	entries := tiff[start+2:]
	for left := order.Uint16(tiff[start:]); left > 0 && len(entries) >= entryBytes; left, entries = left-1, entries[entryBytes:] {
		if order.Uint16(entries) != tag {
			continue
		}
		if order.Uint16(entries[2:]) == long {
			return int(order.Uint32(entries[8:])), true
		}
		return int(order.Uint16(entries[8:])), true
	}
	return 0, false
}

func (o orientation) upright(read rows, size image.Point) *image.RGBA {
	out := image.NewRGBA(image.Rect(0, 0, size.X, size.Y))
	if o == (orientation{}) {
		for y := range size.Y {
			read(out.Pix[y*out.Stride:][:out.Stride], y)
		}
		return out
	}
	start, across, down := 0, 4, out.Stride // in bytes of the result, for steps in the stored pixels
	if o.transposes {
		out.Rect, out.Stride = image.Rect(0, 0, size.Y, size.X), 4*size.Y
		across, down = out.Stride, 4
	}
	if o.mirrorsX {
		start, across = start+(size.X-1)*across, -across
	}
	if o.mirrorsY {
		start, down = start+(size.Y-1)*down, -down
	}
	row := make([]byte, 4*size.X)
	for y := range size.Y {
		read(row, y)
		for x := range size.X {
			*(*[4]byte)(out.Pix[start+y*down+x*across:]) = [4]byte(row[4*x:])
		}
	}
	return out
}
