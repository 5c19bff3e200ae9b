// Package images reads and resizes pictures as Python's PIL does, because published vision models were trained and
// measured on its pixels.
//
// A file becomes what transformers' load_image makes of it: it is turned upright as its EXIF or XMP orientation says,
// alpha is dropped without blending, and a colour profile is ignored. A 16-bit colour keeps its high byte, but a 16-bit
// grey is clipped at 255. The pixels of a file, and of every resizing, are exactly those of Pillow 13.
package images

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"io"
	"os"

	"github.com/scoria-ml/scoria/oa"
)

const (
	// MaxPixels is the largest image that is decoded. It is where PIL starts to warn of a decompression bomb.
	MaxPixels = 89_478_485
	// MaxSide is its greatest width or height, which bounds the tables that resizing needs.
	MaxSide = 1 << 20
	// MaxFileBytes is the largest file that [Open] reads.
	MaxFileBytes = 512 << 20
)

// outline is what a walk over a file's segments shows, without decoding any.
type outline struct {
	format        string
	scans         int
	width, height int
	leastBytes    int // that the pixels could be compressed to
	pixelBytes    int // that the file has for them
	deepGrey      bool
	exif, xmp     []byte
}

func formatOf(data []byte) (*outline, func(*outline, []byte) error, error) {
	switch {
	case bytes.HasPrefix(data, []byte(jpegSignature)):
		return &outline{format: "JPEG"}, (*outline).walkJPEG, nil
	case bytes.HasPrefix(data, []byte(pngSignature)):
		return &outline{format: "PNG"}, (*outline).walkPNG, nil
	case len(data) == 0:
		return nil, nil, fmt.Errorf("%w: the image is empty", oa.ErrArgument)
	}
	return nil, nil, fmt.Errorf("%w: the image is neither a JPEG nor a PNG", oa.ErrArgument)
}

func outlineOf(data []byte) (*outline, error) {
	o, walk, err := formatOf(data)
	if err != nil {
		return nil, err
	}
	err = walk(o, data)
	switch {
	case max(o.width, o.height) > MaxSide || o.width*o.height > MaxPixels:
		return nil, fmt.Errorf("%w: the image is too large: it is %d by %d pixels, and the limits are %d in all and %d a side",
			oa.ErrArgument, o.width, o.height, MaxPixels, MaxSide)
	case err != nil:
		return nil, o.broken(err)
	case o.width < 1 || o.height < 1:
		return nil, fmt.Errorf("%w: the %s has no pixels", oa.ErrArgument, o.format)
	case o.pixelBytes < o.leastBytes:
		return nil, o.broken(fmt.Errorf("%d bytes cannot hold its %d by %d pixels", o.pixelBytes, o.width, o.height))
	}
	return o, nil
}

func (o *outline) broken(err error) error {
	return fmt.Errorf("%w: the %s cannot be read: %w", oa.ErrArgument, o.format, err)
}

// Size returns the width and height of what [Decode] would, without decoding. It refuses all that Decode does, but for
// damage within the compressed pixels.
func Size(data []byte) (width, height int, err error) {
	o, err := outlineOf(data)
	if err != nil {
		return 0, 0, fmt.Errorf("images.Size: %w", err)
	}
	if o.orientation().transposes {
		return o.height, o.width, nil
	}
	return o.width, o.height, nil
}

// Decode returns the opaque pixels of a JPEG or a PNG. Every error matches oa.ErrArgument. A file that is cut short, or
// is over [MaxPixels] or [MaxSide], is refused before any memory is taken for them.
func Decode(data []byte) (image.Image, error) {
	img, err := decode(data)
	if err != nil {
		return nil, fmt.Errorf("images.Decode: %w", err)
	}
	return img, nil
}

func decode(data []byte) (*image.RGBA, error) {
	o, err := outlineOf(data)
	if err != nil {
		return nil, err
	}
	read, err := o.rowsIn(data)
	if err != nil {
		return nil, o.broken(err)
	}
	return o.orientation().upright(read, image.Pt(o.width, o.height)), nil
}

func (o *outline) rowsIn(data []byte) (rows, error) {
	if o.format == "JPEG" {
		return decodeJPEG(data)
	}
	img, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return rowsOf(img, o.deepGrey), nil
}

// Open is [Decode] for a file.
func Open(path string) (image.Image, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("images.Open: %w", err)
	}
	img, err := decode(data)
	if err != nil {
		return nil, fmt.Errorf("images.Open: %s: %w", path, err)
	}
	return img, nil
}

// readFile stops after the first few bytes of a file that is no image.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var data bytes.Buffer
	if _, err = data.ReadFrom(io.LimitReader(file, int64(len(pngSignature)))); err != nil {
		return nil, err
	}
	if _, _, err := formatOf(data.Bytes()); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	info, err := file.Stat()
	if err == nil && info.Size() <= MaxFileBytes { // a pipe has no size
		data.Grow(int(info.Size()) + bytes.MinRead)
		_, err = data.ReadFrom(io.LimitReader(file, MaxFileBytes))
	}
	if err == nil && max(info.Size(), int64(data.Len())) > MaxFileBytes {
		err = fmt.Errorf("%s: %w: the file is too large: the limit is %d MiB", path, oa.ErrArgument, MaxFileBytes>>20)
	}
	return data.Bytes(), err
}
