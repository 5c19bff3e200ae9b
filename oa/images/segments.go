package images

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"image"
	"io"
	"strings"
)

const (
	jpegSignature = "\xff\xd8\xff"
	pngSignature  = "\x89PNG\r\n\x1a\n"

	// Each scan of a JPEG is a pass over all its blocks, however short it is. Encoders write about ten.
	maxScans = 100
	// Deflate turns two bits into at most 258 bytes.
	bestDeflation = 1032
	maxTextBytes  = 1 << 20
)

var errCutShort = errors.New("the file is cut short")

// Markers of ITU T.81, table B.1.
const (
	baselineFrame      = 0xc0
	progressiveFrame   = 0xc2
	huffmanTables      = 0xc4
	firstRestart       = 0xd0
	endOfImage         = 0xd9
	startOfScan        = 0xda
	quantisationTables = 0xdb
	restartInterval    = 0xdd
	application0       = 0xe0
	application1       = 0xe1
	application14      = 0xee
)

// eachSegment visits those of a JPEG, and returns how many bytes lie between them.
func eachSegment(data []byte, visit func(marker byte, body, following []byte) error) (between int, err error) {
	for rest := data[2:]; err == nil; {
		at := bytes.IndexByte(rest, 0xff)
		if at < 0 || at+1 == len(rest) {
			return between, errCutShort
		}
		marker := rest[at+1]
		between, rest = between+at+1, rest[at+1:]
		switch {
		case marker == endOfImage:
			return between, nil
		case marker == 0 || marker == 0xff || marker&^7 == firstRestart: // these have no length
			continue
		case len(rest) < 3 || len(rest) < 1+int(binary.BigEndian.Uint16(rest[1:])):
			return between, errCutShort
		}
		end := 1 + max(int(binary.BigEndian.Uint16(rest[1:])), 2)
		err, rest = visit(marker, rest[3:end], rest[end:]), rest[end:]
	}
	return between, err
}

func frameSize(body []byte) image.Point {
	return image.Pt(int(binary.BigEndian.Uint16(body[3:])), int(binary.BigEndian.Uint16(body[1:])))
}

func (o *outline) walkJPEG(data []byte) (err error) {
	o.pixelBytes, err = eachSegment(data, o.readSegment)
	return err
}

func (o *outline) readSegment(marker byte, body, _ []byte) error {
	switch {
	case marker == startOfScan:
		if o.scans++; o.scans > maxScans {
			return fmt.Errorf("it has more than %d scans", maxScans)
		}
	case marker >= baselineFrame && marker <= progressiveFrame && len(body) >= 5:
		if o.width+o.height != 0 {
			return errors.New("it has two frames")
		}
		o.width, o.height = frameSize(body).X, frameSize(body).Y
		o.leastBytes = o.width * o.height / (64 * 8) // a bit for each block
	case marker&^15 == baselineFrame && marker&3 != 0:
		return errors.New("it is lossless, hierarchical or arithmetic-coded")
	case marker == application1 && o.exif == nil && bytes.HasPrefix(body, []byte(exifPrefix)):
		o.exif = body
	case marker == application1 && bytes.HasPrefix(body, []byte("http://ns.adobe.com/xap/1.0/\x00")):
		o.xmp = body
	}
	return nil
}

// samplesOfColorType is from table 11.1 of the PNG specification.
var samplesOfColorType = map[byte]int{0: 1, 2: 3, 3: 1, 4: 2, 6: 4}

func (o *outline) walkPNG(data []byte) error {
	const frame = 12 // a chunk's length, type and checksum
	var exifText, xmpText func() []byte
	for rest := data[len(pngSignature):]; ; {
		if len(rest) < frame || len(rest)-frame < int(binary.BigEndian.Uint32(rest)) {
			return errCutShort
		}
		kind, body := string(rest[4:8]), rest[8:8+int(binary.BigEndian.Uint32(rest))]
		rest = rest[len(body)+frame:]
		switch kind {
		case "IHDR":
			if o.width != 0 || len(body) != 13 {
				return errors.New("its header is malformed")
			}
			o.width, o.height = int(binary.BigEndian.Uint32(body)), int(binary.BigEndian.Uint32(body[4:]))
			o.leastBytes = o.width * o.height * samplesOfColorType[body[9]] * int(body[8]) / 8 / bestDeflation
			o.deepGrey = body[8] == 16 && body[9] == 0
		case "IDAT":
			o.pixelBytes += len(body)
		case "eXIf":
			o.exif = body
		case "tEXt", "zTXt", "iTXt":
			switch key, value, _ := bytes.Cut(body, []byte{0}); string(key) {
			case "XML:com.adobe.xmp":
				xmpText = func() []byte { return textOf(kind, value) }
			case "Raw profile type exif":
				exifText = func() []byte { return profileOf(textOf(kind, value)) }
			}
		case "IEND": // only the last text of each kind is inflated
			if exifText != nil && o.exif == nil {
				o.exif = exifText()
			}
			if xmpText != nil {
				o.xmp = xmpText()
			}
			return nil
		}
	}
}

// textOf reads what follows a text chunk's keyword, as far as that is well formed.
func textOf(kind string, value []byte) []byte {
	if kind == "tEXt" || len(value) < 2 {
		return value
	}
	text := value[1:]
	if kind == "iTXt" {
		_, text, _ = bytes.Cut(value[2:], []byte{0}) // the language
		_, text, _ = bytes.Cut(text, []byte{0})      // the keyword in that language
		if value[0] == 0 {
			return text
		}
	}
	inflater, err := zlib.NewReader(bytes.NewReader(text))
	if err != nil {
		return nil
	}
	text, _ = io.ReadAll(io.LimitReader(inflater, maxTextBytes))
	return text
}

// profileOf reads ImageMagick's form of a profile: its name, its length, and lines of hexadecimal.
func profileOf(text []byte) []byte {
	words := strings.Fields(string(text[:min(len(text), maxTextBytes)]))
	profile, _ := hex.DecodeString(strings.Join(words[min(2, len(words)):], ""))
	return profile
}
