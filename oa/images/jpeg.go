package images

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"slices"
)

// jpegDecoder reads the Huffman-coded 8-bit JPEGs of ITU T.81, and rounds as libjpeg does. Go's own decoder gives no
// access to the coefficients, and the level or two by which its pixels differ moves a ResNet's scores by a hundredth.
type jpegDecoder struct {
	size, largest, units image.Point // in pixels; the largest sampling factors; the count of minimum coded units
	progressive          bool
	components           []*component
	steps                [4]*[64]int32  // of quantisation
	tables               [2][4]*huffman // for DC, and for AC
	restartInterval      int
	isJFIF               bool
	adobe                []byte // the colour transform, if Adobe's segment names one
}

type component struct {
	id, stepsID byte
	sampling    image.Point
	steps       *[64]int32  // as they were at its first scan
	blocks      [][64]int16 // of whole units, row by row
	last        int16       // the DC coefficient that predicts the next
	dc, ac      *huffman
}

var errMalformed = errors.New("a segment is malformed")

func decodeJPEG(data []byte) (rows, error) {
	var d jpegDecoder
	if _, err := eachSegment(data, d.read); err != nil {
		return nil, err
	}
	var planes []*plane
	for _, c := range d.components {
		if c.steps == nil {
			return nil, errors.New("a component is in no scan")
		}
		step := image.Pt(d.largest.X/c.sampling.X, d.largest.Y/c.sampling.Y)
		across := d.units.X * c.sampling.X
		planes, c.blocks = append(planes, newPlane(c.samples(across), 8*across, d.size, step)), nil
	}
	return planarRows(planes, d.hasChroma()), nil
}

func (d *jpegDecoder) hasChroma() bool {
	c := d.components
	switch {
	case len(c) == 3 && d.isJFIF:
		return true
	case len(c) > 1 && d.adobe != nil:
		return d.adobe[0] != 0
	}
	return len(c) == 3 && string([]byte{c[0].id, c[1].id, c[2].id}) != "RGB"
}

func (d *jpegDecoder) read(marker byte, body, following []byte) error {
	switch {
	case marker >= baselineFrame && marker <= progressiveFrame:
		d.progressive = marker == progressiveFrame
		return d.readFrame(body)
	case marker == huffmanTables:
		return d.readTables(body)
	case marker == quantisationTables:
		return d.readSteps(body)
	case marker == restartInterval && len(body) == 2:
		d.restartInterval = int(binary.BigEndian.Uint16(body))
	case marker == application0 && bytes.HasPrefix(body, []byte("JFIF\x00")):
		d.isJFIF = true
	case marker == application14 && bytes.HasPrefix(body, []byte("Adobe")) && len(body) >= 12:
		d.adobe = body[11:12]
	case marker == startOfScan:
		return d.readScan(body, following)
	}
	return nil
}

func (d *jpegDecoder) readFrame(body []byte) error {
	switch {
	case len(body) < 6 || len(body) != 6+3*int(body[5]) || d.components != nil:
		return errMalformed
	case body[0] != 8 || !slices.Contains([]byte{1, 3, 4}, body[5]):
		return errors.New("it must have 8-bit samples, and 1, 3 or 4 components")
	}
	d.size = frameSize(body)
	for entry := range slices.Chunk(body[6:], 3) {
		c := &component{id: entry[0], sampling: image.Pt(int(entry[1]>>4), int(entry[1]&15)), stepsID: entry[2]}
		if !c.sampling.In(image.Rect(1, 1, 5, 5)) || c.stepsID > 3 {
			return errMalformed
		}
		if body[5] == 1 {
			c.sampling = image.Pt(1, 1)
		}
		d.components, d.largest = append(d.components, c), image.Pt(max(d.largest.X, c.sampling.X), max(d.largest.Y, c.sampling.Y))
	}
	d.units = partsOf(d.size, d.largest.Mul(8))
	for _, c := range d.components {
		if d.largest.X%c.sampling.X != 0 || d.largest.Y%c.sampling.Y != 0 {
			return errors.New("its sampling factors do not divide one another")
		}
		c.blocks = make([][64]int16, d.units.X*c.sampling.X*d.units.Y*c.sampling.Y)
	}
	return nil
}

// partsOf returns how many parts of that size it takes to cover the whole.
func partsOf(whole, part image.Point) image.Point {
	return image.Pt((whole.X+part.X-1)/part.X, (whole.Y+part.Y-1)/part.Y)
}

func (d *jpegDecoder) readSteps(body []byte) error {
	for len(body) > 0 {
		width, id := 1+int(body[0]>>4), body[0]&15
		if width > 2 || id > 3 || len(body) < 1+64*width {
			return errMalformed
		}
		d.steps[id] = new([64]int32)
		for i, b := range body[1 : 1+64*width] {
			step := &d.steps[id][zigzag[i/width]]
			*step = *step<<8 | int32(b)
		}
		body = body[1+64*width:]
	}
	return nil
}

func (d *jpegDecoder) readTables(body []byte) (err error) {
	for len(body) > 0 && err == nil {
		class, id := body[0]>>4, body[0]&15
		if class > 1 || id > 3 {
			return errMalformed
		}
		d.tables[class][id], body, err = readHuffman(body[1:])
	}
	return err
}

// zigzag gives the place in a block of each coefficient, in the order in which they are coded.
var zigzag = func() (places [64]uint8) {
	next := 0
	for diagonal := range uint8(15) {
		for i := range diagonal + 1 {
			row, column := i, diagonal-i
			if diagonal%2 == 0 {
				row, column = column, row
			}
			if row < 8 && column < 8 {
				places[next] = 8*row + column
				next++
			}
		}
	}
	return places
}()

// samples transforms the blocks, of which a row has so many.
func (c *component) samples(across int) []byte {
	samples := make([]byte, 64*len(c.blocks))
	for i := range c.blocks {
		var values, turned [8][8]int32
		for at, coefficient := range &c.blocks[i] {
			values[at%8][at/8] = int32(coefficient) * c.steps[at]
		}
		inverseCosines(&turned, &values, 11) // which keeps two bits of fraction
		inverseCosines(&values, &turned, 18)
		for y := range 8 {
			row := (*[8]byte)(samples[(i/across*8+y)*8*across+i%across*8:])
			for x := range row {
				row[x] = clip(values[x][y] + 128)
			}
		}
	}
	return samples
}

// inverseCosines transforms each row into a column, by the factorisation of Loeffler, Ligtenberg and Moschytz with
// constants of 13 bits.
func inverseCosines(columns, rows *[8][8]int32, shift uint8) {
	for i := range rows {
		x := &rows[i]
		rotated := (x[2] + x[6]) * 4433
		outer, inner := rotated+x[2]*6270, rotated-x[6]*15137
		sum, difference := (x[0]+x[4])<<13+1<<(shift-1), (x[0]-x[4])<<13+1<<(shift-1)
		even := [4]int32{sum + outer, difference + inner, difference - inner, sum - outer}

		all := (x[1] + x[3] + x[5] + x[7]) * 9633
		of17, of35, of37, of15 := (x[1]+x[7])*-7373, (x[3]+x[5])*-20995, all-(x[3]+x[7])*16069, all-(x[1]+x[5])*3196
		odd := [4]int32{x[1]*12299 + of17 + of15, x[3]*25172 + of35 + of37, x[5]*16819 + of35 + of15, x[7]*2446 + of17 + of37}
		for k := range 4 {
			columns[k][i], columns[7-k][i] = (even[k]+odd[k])>>(shift&31), (even[k]-odd[k])>>(shift&31)
		}
	}
}
