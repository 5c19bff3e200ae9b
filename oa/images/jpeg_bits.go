package images

import "bytes"

// Most codes are at most this long, and are looked up at once.
const shortCode = 9

// huffman is a canonical code, as in annex C of T.81.
type huffman struct {
	short   [1 << shortCode]struct{ length, symbol uint8 }
	ends    [17]int // the code after the last of each length
	offsets [17]int // from a code of each length to its symbol's place
	symbols []byte
}

func readHuffman(body []byte) (h *huffman, rest []byte, err error) {
	if len(body) < 16 {
		return nil, nil, errMalformed
	}
	h, code, place := &huffman{symbols: body[16:]}, 0, 0
	for length := 1; length <= 16; length, code = length+1, code<<1 {
		count := int(body[length-1])
		if code+count > 1<<length || place+count > len(h.symbols) {
			return nil, nil, errMalformed
		}
		h.ends[length], h.offsets[length] = code+count, place-code
		for spare := shortCode - length; code < h.ends[length]; code, place = code+1, place+1 {
			for i := 0; spare >= 0 && i < 1<<spare; i++ {
				h.short[code<<spare+i].length, h.short[code<<spare+i].symbol = uint8(length), h.symbols[place]
			}
		}
	}
	return h, h.symbols[place:], nil
}

// bitReader reads a scan up to the next marker, and zeros after that.
type bitReader struct {
	data          []byte
	bits          uint64 // the next is the highest
	count, padded int    // how many there are, and how many zeros have been added
	broken        bool
}

func (r *bitReader) failed() bool { return r.broken || r.count < r.padded }

func (r *bitReader) fill() {
	for ; r.count <= 56; r.count += 8 {
		switch {
		case len(r.data) > 0 && r.data[0] != 0xff:
			r.bits, r.data = r.bits|uint64(r.data[0])<<(56-r.count), r.data[1:]
		case len(r.data) > 1 && r.data[1] == 0:
			r.bits, r.data = r.bits|0xff<<(56-r.count), r.data[2:]
		default:
			r.padded += 8
		}
	}
}

// take returns up to 16 bits.
func (r *bitReader) take(length uint8) int {
	if r.count < 16 {
		r.fill()
	}
	value := int(r.bits >> (64 - length))
	r.bits, r.count = r.bits<<length, r.count-int(length)
	return value
}

// signed reads a number of that many bits, where those that start with 0 are negative.
func (r *bitReader) signed(length uint8) int16 {
	value := r.take(length)
	if 2*value < 1<<length {
		value -= 1<<length - 1
	}
	return int16(value)
}

func (r *bitReader) symbol(h *huffman) uint8 {
	if r.count < 16 {
		r.fill()
	}
	if found := h.short[r.bits>>(64-shortCode)]; found.length > 0 {
		r.bits, r.count = r.bits<<found.length, r.count-int(found.length)
		return found.symbol
	}
	for length := uint8(shortCode + 1); length <= 16; length++ {
		if int(r.bits>>(64-length)) < h.ends[length] {
			return h.symbols[r.take(length)+h.offsets[length]]
		}
	}
	r.broken = true
	return 0
}

// restart goes past the next marker, which must be the restart with that number.
func (r *bitReader) restart(number int) {
	for {
		_, after, _ := bytes.Cut(r.data, []byte{0xff})
		if r.data = after; len(after) == 0 {
			r.broken = true
			return
		}
		if after[0] != 0 && after[0] != 0xff {
			*r = bitReader{data: after[1:], broken: int(after[0]) != firstRestart+number%8}
			return
		}
	}
}
