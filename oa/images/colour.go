package images

import (
	"image"
	"image/color"
)

// rows fills a row of red, green, blue and 255 from row y of an image, counting from its own corner.
type rows func(to []byte, y int)

// rowsOf converts as PIL does. With deepGrey, 16-bit colours are really a grey.
func rowsOf(img image.Image, deepGrey bool) rows {
	corner := img.Bounds().Min
	each := func(at func(x, y int) [4]byte) rows {
		return func(to []byte, y int) {
			for x := range len(to) / 4 {
				*(*[4]byte)(to[4*x:]) = at(corner.X+x, corner.Y+y)
			}
		}
	}
	switch img := img.(type) {
	case *image.YCbCr:
		if corner == (image.Point{}) {
			return lumaAndChromaRows(img)
		}
	case *image.RGBA:
		return func(to []byte, y int) {
			copy(to, img.Pix[y*img.Stride:])
			for x := 0; x < len(to); x += 4 {
				if to[x+3] != 255 {
					*(*[4]byte)(to[x:]) = opaque(img.At(corner.X+x/4, corner.Y+y))
				}
			}
		}
	case *image.NRGBA:
		return each(func(x, y int) [4]byte { c := img.NRGBAAt(x, y); return [4]byte{c.R, c.G, c.B, 255} })
	case *image.Gray:
		return each(func(x, y int) [4]byte { return grey(img.GrayAt(x, y).Y) })
	case *image.Gray16:
		return each(func(x, y int) [4]byte { return grey(uint8(min(img.Gray16At(x, y).Y, 255))) })
	case *image.NRGBA64:
		if deepGrey {
			return each(func(x, y int) [4]byte { return grey(uint8(min(img.NRGBA64At(x, y).R, 255))) })
		}
		return each(func(x, y int) [4]byte { return highBytes(img.NRGBA64At(x, y)) })
	case *image.CMYK:
		return each(func(x, y int) [4]byte { return withoutInk(img.CMYKAt(x, y)) })
	}
	return each(func(x, y int) [4]byte { return opaque(img.At(x, y)) })
}

func grey(level uint8) [4]byte { return [4]byte{level, level, level, 255} }

func highBytes(c color.NRGBA64) [4]byte {
	return [4]byte{uint8(c.R >> 8), uint8(c.G >> 8), uint8(c.B >> 8), 255}
}

func opaque(c color.Color) [4]byte {
	if c == nil { // of an image without a palette
		return grey(0)
	}
	plain := color.NRGBAModel.Convert(c).(color.NRGBA)
	return [4]byte{plain.R, plain.G, plain.B, 255}
}

func withoutInk(c color.CMYK) [4]byte {
	white := 255 - int(c.K)
	less := func(ink uint8) uint8 { return uint8(white - (int(ink)*white+127)/255) }
	return [4]byte{less(c.C), less(c.M), less(c.Y), 255}
}

func clip(level int32) uint8 { return uint8(min(max(level, 0), 255)) }

// lumaAndChromaRows uses JFIF's equations, in 16 bits as libjpeg rounds them.
func lumaAndChromaRows(img *image.YCbCr) rows {
	size := img.Rect.Size()
	step := chromaSteps[img.SubsampleRatio]
	planes := [2]chroma{newChroma(img.Cb, img.CStride, size, step), newChroma(img.Cr, img.CStride, size, step)}
	return func(to []byte, y int) {
		const half = 1 << 15
		blues, reds := planes[0].row(y), planes[1].row(y)
		for x, level := range img.Y[y*img.YStride:][:size.X] {
			luma, blue, red := int32(level), blues[x]-128, reds[x]-128
			*(*[4]byte)(to[4*x:]) = [4]byte{
				clip(luma + (91881*red+half)>>16), clip(luma + (half-22554*blue-46802*red)>>16), clip(luma + (116130*blue+half)>>16), 255,
			}
		}
	}
}

var chromaSteps = map[image.YCbCrSubsampleRatio]image.Point{
	image.YCbCrSubsampleRatio422: {2, 1}, image.YCbCrSubsampleRatio420: {2, 2}, image.YCbCrSubsampleRatio440: {1, 2},
	image.YCbCrSubsampleRatio411: {4, 1}, image.YCbCrSubsampleRatio410: {4, 2},
}

// chroma enlarges a subsampled plane. Go repeats each sample. Where libjpeg doubles an axis, it takes three parts of the
// nearer sample and one of the farther, and rounds up and down by turns.
type chroma struct {
	samples      []byte
	stride       int
	size, step   image.Point
	blends, wide []int32
}

func newChroma(samples []byte, stride int, full, step image.Point) chroma {
	step = image.Pt(max(step.X, 1), max(step.Y, 1))
	size := image.Pt((full.X+step.X-1)/step.X, (full.Y+step.Y-1)/step.Y)
	return chroma{samples, stride, size, step, make([]int32, size.X), make([]int32, size.X*step.X)}
}

func (c *chroma) row(y int) []int32 {
	line := func(i int) []byte { return c.samples[min(max(i, 0), c.size.Y-1)*c.stride:][:c.size.X] }
	near := line(y / c.step.Y)
	if c.step.X == 4 || c.step.X == 2 && c.size.X <= 2 {
		for x := range c.wide {
			c.wide[x] = int32(near[x/c.step.X])
		}
		return c.wide
	}
	far, rounding := near, [2]int32{4, 8} // in sixteenths, for the left and the right of a sample
	if c.step.Y == 2 {
		far, rounding = line(y/2-1+y%2*2), [2]int32{8, 7}
	}
	for x, sample := range near {
		c.blends[x] = 3*int32(sample) + int32(far[x])
	}
	for x, blend := range c.blends {
		if c.step.X == 1 {
			c.wide[x] = (blend + 1 + int32(y%2)) >> 2
			continue
		}
		c.wide[2*x] = (3*blend + c.blends[max(x-1, 0)] + rounding[0]) >> 4
		c.wide[2*x+1] = (3*blend + c.blends[min(x+1, c.size.X-1)] + rounding[1]) >> 4
	}
	return c.wide
}
