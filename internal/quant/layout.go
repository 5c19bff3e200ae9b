package quant

import "slices"

const (
	maxLength = 256
	maxGroups = 16
	absent    = -1
)

// A layout describes a block. Every quantised format gives a number of a group as
//
//	step * scale[group] * level[code] + base * offset[group]
//
// where step and base belong to the block. A block of one group has a scale and an offset of 1.
type layout struct {
	name          string
	length, bytes int
	group         int // the count of numbers that share a scale
	stepAt        int // the byte of the step
	baseAt        int // the byte of the base, or absent
	codes         []field
	levels        *levels
	factors       []field // each group's scale, then each group's offset
	scales        *levels // what a stored scale stands for
}

// A field is some bits of a small integer, and the place in a block where they lie.
type field struct {
	index           uint8 // of the integer
	at              uint8 // the byte
	shift, mask, up uint8 // the integer has (byte >> shift & mask) << up
}

// plane places the bits [up, up+bits) of count integers from the byte start. Consecutive integers take the lowest
// bits of a run of bytes, then the next bits of the same run, and so on until it is full and the next run begins.
func plane(start, count, run, bits, up int) []field {
	fields, full := make([]field, count), run*8/bits
	for i := range fields {
		fields[i] = field{uint8(i), uint8(start + i/full*run + i%run), uint8(i % full / run * bits), 1<<bits - 1, uint8(up)}
	}
	return fields
}

// sixBitFactors places the 8 scales and 8 offsets of Q4_K and Q5_K in 12 bytes. The first four of each take the low 6
// bits of a byte. The others take a nibble of the last 4 bytes, and the top 2 bits of the first 8.
func sixBitFactors() (fields []field) {
	const start = 4
	for kind := range uint8(2) {
		for i := range uint8(4) {
			own := start + 4*kind + i
			fields = append(fields,
				field{8*kind + i, own, 0, 63, 0},
				field{8*kind + 4 + i, start + 8 + i, 4 * kind, 15, 0},
				field{8*kind + 4 + i, own, 6, 3, 4})
		}
	}
	return fields
}

func unpack(integers *[maxLength]uint8, block []byte, fields []field) {
	clear(integers[:])
	for _, f := range fields {
		integers[f.index] |= block[f.at] >> (f.shift & 7) & f.mask << (f.up & 7)
	}
}

func pack(block []byte, integers *[maxLength]uint8, fields []field) {
	for _, f := range fields {
		block[f.at] |= integers[f.index] >> (f.up & 7) & f.mask << (f.shift & 7)
	}
}

var (
	nonLinear = newLevels(-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
	// MXFP4's E2M1 floats are doubled to make integers, and its step is halved.
	doubledE2M1 = newLevels(0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12)
	signedBytes = newLevels(slices.Concat(span(0, 127), span(-128, -1))...)
)

var layouts = map[Format]*layout{
	F32:   {name: "F32", length: 1, bytes: 4},
	F16:   {name: "F16", length: 1, bytes: 2},
	BF16:  {name: "BF16", length: 1, bytes: 2},
	Q8_0:  short("Q8_0", 34, absent, signedBytes, plane(2, 32, 32, 8, 0)),
	Q4_0:  short("Q4_0", 18, absent, evenly(-8, 7), plane(2, 32, 16, 4, 0)),
	Q4_1:  short("Q4_1", 20, 2, evenly(0, 15), plane(4, 32, 16, 4, 0)),
	Q5_0:  short("Q5_0", 22, absent, evenly(-16, 15), plane(6, 32, 16, 4, 0), plane(2, 32, 1, 1, 4)),
	Q5_1:  short("Q5_1", 24, 2, evenly(0, 31), plane(8, 32, 16, 4, 0), plane(4, 32, 1, 1, 4)),
	IQ4NL: short("IQ4_NL", 18, absent, nonLinear, plane(2, 32, 16, 4, 0)),
	MXFP4: short("MXFP4", 17, absent, doubledE2M1, plane(1, 32, 16, 4, 0)),
	Q2K: {
		name: "Q2_K", length: 256, bytes: 84, group: 16, stepAt: 80, baseAt: 82,
		levels: evenly(0, 3), codes: plane(16, 256, 32, 2, 0),
		scales: evenly(0, 15), factors: plane(0, 32, 16, 4, 0),
	},
	Q3K: {
		name: "Q3_K", length: 256, bytes: 110, group: 16, stepAt: 108, baseAt: absent,
		levels: evenly(-4, 3), codes: slices.Concat(plane(32, 256, 32, 2, 0), plane(0, 256, 32, 1, 2)),
		scales: evenly(-32, 31), factors: slices.Concat(plane(96, 16, 8, 4, 0), plane(104, 16, 4, 2, 4)),
	},
	Q4K: {
		name: "Q4_K", length: 256, bytes: 144, group: 32, baseAt: 2,
		levels: evenly(0, 15), codes: plane(16, 256, 32, 4, 0),
		scales: evenly(0, 63), factors: sixBitFactors(),
	},
	Q5K: {
		name: "Q5_K", length: 256, bytes: 176, group: 32, baseAt: 2,
		levels: evenly(0, 31), codes: slices.Concat(plane(48, 256, 32, 4, 0), plane(16, 256, 32, 1, 4)),
		scales: evenly(0, 63), factors: sixBitFactors(),
	},
	Q6K: {
		name: "Q6_K", length: 256, bytes: 210, group: 16, stepAt: 208, baseAt: absent,
		levels: evenly(-32, 31), codes: slices.Concat(plane(0, 256, 64, 4, 0), plane(128, 256, 32, 2, 4)),
		scales: signedBytes, factors: plane(192, 16, 16, 8, 0),
	},
	IQ4XS: {
		name: "IQ4_XS", length: 256, bytes: 136, group: 32, baseAt: absent,
		levels: nonLinear, codes: plane(8, 256, 16, 4, 0),
		scales: evenly(-32, 31), factors: slices.Concat(plane(4, 8, 1, 4, 0), plane(2, 8, 1, 2, 4)),
	},
}

// short describes a block of one group of 32, which starts with its step.
func short(name string, bytes, baseAt int, levels *levels, codes ...[]field) *layout {
	return &layout{name: name, length: 32, bytes: bytes, group: 32, baseAt: baseAt, levels: levels, codes: slices.Concat(codes...)}
}

func (l *layout) groups() int { return l.length / l.group }
