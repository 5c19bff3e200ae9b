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
			return planarRows(planesOf(img), true)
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
