package images

import (
	"errors"
	"image"
	"slices"
)

// scan is one pass over some components' blocks: annex F of T.81, or annex G in a progressive file.
type scan struct {
	bitReader
	components  []*component
	first, last int   // the coefficients that it has, in zigzag order
	shift       uint8 // the bits that later scans will add
	refines     bool  // it has one more bit of each
	progressive bool
	emptyBlocks int // how many more have no new coefficient
}

func (d *jpegDecoder) newScan(header []byte) (*scan, error) {
	if len(header) < 6 || len(header) != 4+2*int(header[0]) {
		return nil, errMalformed
	}
	s := &scan{last: 63, progressive: d.progressive}
	if tail := header[len(header)-3:]; d.progressive {
		s.first, s.last, s.refines, s.shift = int(tail[0]), int(tail[1]), tail[2]>>4 != 0, tail[2]&15
		if s.first > s.last || s.last > 63 || s.shift > 13 || (s.first == 0) != (s.last == 0) || s.first > 0 && header[0] > 1 {
			return nil, errMalformed
		}
	}
	for entry := range slices.Chunk(header[1:len(header)-3], 2) {
		i := slices.IndexFunc(d.components, func(c *component) bool { return c.id == entry[0] && !slices.Contains(s.components, c) })
		if i < 0 || entry[1]>>4 > 3 || entry[1]&15 > 3 {
			return nil, errMalformed
		}
		c := d.components[i]
		if c.dc, c.ac = d.tables[0][entry[1]>>4], d.tables[1][entry[1]&15]; c.steps == nil {
			c.steps = d.steps[c.stepsID]
		}
		if c.steps == nil || c.dc == nil && s.first == 0 && !s.refines || c.ac == nil && s.last > 0 {
			return nil, errors.New("a scan lacks one of its tables")
		}
		s.components, c.last = append(s.components, c), 0
	}
	return s, nil
}

func (d *jpegDecoder) readScan(header, data []byte) error {
	s, err := d.newScan(header)
	if err != nil {
		return err
	}
	s.data = data
	units, alone := d.units, len(s.components) == 1
	if own := s.components[0].sampling; alone { // then a unit is a block, and none lies outside the image
		units = partsOf(d.size, image.Pt(8*d.largest.X/own.X, 8*d.largest.Y/own.Y))
	}
	for unit := 0; unit < units.X*units.Y && !s.failed(); unit++ {
		restarts := d.restartInterval > 0 && unit > 0 && unit%d.restartInterval == 0
		if restarts {
			s.restart(unit/d.restartInterval - 1)
			s.emptyBlocks = 0
		}
		for _, c := range s.components {
			if restarts {
				c.last = 0
			}
			extent := c.sampling
			if alone {
				extent = image.Pt(1, 1)
			}
			for y := range extent.Y {
				for x := range extent.X {
					s.readBlock(c, &c.blocks[(unit/units.X*extent.Y+y)*d.units.X*c.sampling.X+unit%units.X*extent.X+x])
				}
			}
		}
	}
	if s.failed() {
		return errors.New("its compressed pixels are damaged")
	}
	return nil
}

func (s *scan) readBlock(c *component, block *[64]int16) {
	switch {
	case s.first > 0 && s.refines:
		s.refine(c.ac, block)
	case s.refines:
		block[0] |= int16(s.take(1)) << s.shift
	case s.first == 0:
		length := s.symbol(c.dc)
		s.broken = s.broken || length > 15
		c.last += s.signed(length & 15)
		block[0] = c.last << s.shift
		fallthrough
	default:
		s.readAC(c.ac, block)
	}
}

// next returns a run of zeros and the length of the number after it. At a block's end it sets emptyBlocks, which then
// counts this one too.
func (s *scan) next(table *huffman) (zeros int, length uint8) {
	symbol := s.symbol(table)
	run, length := symbol>>4, symbol&15
	if length == 0 && run < 15 {
		if s.emptyBlocks = 1; s.progressive {
			s.emptyBlocks = 1<<run + s.take(run)
		}
	}
	return int(run), length
}

func (s *scan) readAC(table *huffman, block *[64]int16) {
	for k := max(s.first, 1); k <= s.last && s.emptyBlocks == 0; k++ {
		zeros, length := s.next(table)
		if k += zeros; length > 0 {
			block[zigzag[min(k, 63)]] = s.signed(length) << s.shift
		}
	}
	s.emptyBlocks = max(s.emptyBlocks-1, 0)
}

func (s *scan) refine(table *huffman, block *[64]int16) {
	k := s.first
	for ; k <= s.last && s.emptyBlocks == 0; k++ {
		zeros, length := s.next(table)
		if s.emptyBlocks > 0 {
			break
		}
		value := s.signed(min(length, 1)) << s.shift
		if k = s.correct(block, k, zeros); value != 0 {
			block[zigzag[min(k, 63)]] = value
		}
	}
	if s.emptyBlocks > 0 {
		s.correct(block, k, 64)
		s.emptyBlocks--
	}
}

// correct passes over so many zeros from coefficient k, and returns the place of the next. Each other coefficient on the
// way gets a bit.
func (s *scan) correct(block *[64]int16, k, zeros int) int {
	for bit := int16(1) << s.shift; k <= s.last; k++ {
		switch at := &block[zigzag[k]]; {
		case *at == 0 && zeros == 0:
			return k
		case *at == 0:
			zeros--
		case s.take(1) == 0 || *at&bit != 0:
		case *at > 0:
			*at += bit
		default:
			*at -= bit
		}
	}
	return k
}
