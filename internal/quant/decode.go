package quant

import (
	"encoding/binary"
	"math"

	"github.com/scoria-ml/scoria/internal/half"
)

var little = binary.LittleEndian

// Decode fills dst with the numbers of src, which must be exactly their blocks.
func Decode(format Format, dst []float32, src []byte) error {
	l, err := format.layoutFor(len(dst), len(src))
	if err != nil {
		return err
	}
	switch format {
	case F32:
		for i := range dst {
			dst[i] = math.Float32frombits(little.Uint32(src[4*i:]))
		}
	case F16:
		for i := range dst {
			dst[i] = half.FromF16(little.Uint16(src[2*i:]))
		}
	case BF16:
		for i := range dst {
			dst[i] = half.FromBF16(little.Uint16(src[2*i:]))
		}
	default:
		for ; len(dst) > 0; dst, src = dst[l.length:], src[l.bytes:] {
			step := half.FromF16(little.Uint16(src[l.stepAt:]))
			if format == MXFP4 {
				step = powerStep(src[0])
			}
			l.decodeBlock(dst, src, step)
		}
	}
	return nil
}

// powerStep returns the step of an MXFP4 block.
func powerStep(exponent uint8) float32 { return float32(math.Ldexp(1, int(exponent)-128)) }

func (l *layout) decodeBlock(dst []float32, block []byte, step float32) {
	var codes, factors [maxLength]uint8
	unpack(&codes, block, l.codes)
	unpack(&factors, block, l.factors)
	var base float32
	if l.baseAt != absent {
		base = half.FromF16(little.Uint16(block[l.baseAt:]))
	}
	for g, groups := 0, l.groups(); g < groups; g++ {
		scale, offset := step, base
		if l.scales != nil {
			scale, offset = step*l.scales.ofCode[factors[g]], -base*float32(factors[groups+g])
		}
		for i := g * l.group; i < (g+1)*l.group; i++ {
			// The conversion forbids a fused multiply-add, so that every processor gives the same bits.
			dst[i] = float32(scale*l.levels.ofCode[codes[i]]) + offset
		}
	}
}
