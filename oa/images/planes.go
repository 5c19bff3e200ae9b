package images

import (
	"image"
	"image/color"
)

// planarRows joins a JPEG's components: a grey, three colours, or four inks as Adobe inverts them. With hasChroma the first
// three go through JFIF's equations, in 16 bits as libjpeg rounds them.
func planarRows(planes []*plane, hasChroma bool) rows {
	return func(to []byte, y int) {
		const half = 1 << 15
		lines := [4][]int32{}
		for i, p := range planes {
			lines[i] = p.row(y)
		}
		if len(planes) == 1 {
			lines[1], lines[2] = lines[0], lines[0]
		}
		for x := range len(to) / 4 {
			a, b, c := lines[0][x], lines[1][x], lines[2][x]
			if blue, red := b-128, c-128; hasChroma {
				a, b, c = a+(91881*red+half)>>16, a+(half-22554*blue-46802*red)>>16, a+(116130*blue+half)>>16
			}
			pixel := [4]byte{clip(a), clip(b), clip(c), 255}
			if lines[3] != nil {
				if !hasChroma {
					pixel = [4]byte{^pixel[0], ^pixel[1], ^pixel[2]}
				}
				pixel = withoutInk(color.CMYK{C: pixel[0], M: pixel[1], Y: pixel[2], K: ^uint8(lines[3][x])})
			}
			*(*[4]byte)(to[4*x:]) = pixel
		}
	}
}

var chromaSteps = map[image.YCbCrSubsampleRatio]image.Point{
	image.YCbCrSubsampleRatio422: {2, 1}, image.YCbCrSubsampleRatio420: {2, 2}, image.YCbCrSubsampleRatio440: {1, 2},
	image.YCbCrSubsampleRatio411: {4, 1}, image.YCbCrSubsampleRatio410: {4, 2},
}

func planesOf(img *image.YCbCr) []*plane {
	size, step := img.Rect.Size(), chromaSteps[img.SubsampleRatio]
	return []*plane{
		newPlane(img.Y, img.YStride, size, image.Point{}), newPlane(img.Cb, img.CStride, size, step), newPlane(img.Cr, img.CStride, size, step),
	}
}

// plane enlarges a subsampled component. Where libjpeg doubles an axis, it takes three parts of the nearer sample and one
// of the farther, and rounds up and down by turns. Otherwise it repeats the samples.
type plane struct {
	samples      []byte
	stride       int
	size, step   image.Point
	blends, wide []int32
}

// newPlane takes a step of zero as one.
func newPlane(samples []byte, stride int, full, step image.Point) *plane {
	step = image.Pt(max(step.X, 1), max(step.Y, 1))
	size := partsOf(full, step)
	return &plane{samples, stride, size, step, make([]int32, size.X), make([]int32, size.X*step.X)}
}

func (p *plane) row(y int) []int32 {
	line := func(i int) []byte { return p.samples[min(max(i, 0), p.size.Y-1)*p.stride:][:p.size.X] }
	near := line(y / p.step.Y)
	if max(p.step.X, p.step.Y) != 2 || p.step.X == 2 && p.size.X <= 2 {
		for i := range p.step.X {
			for x, sample := range near {
				p.wide[x*p.step.X+i] = int32(sample)
			}
		}
		return p.wide
	}
	far, rounding := near, [2]int32{4, 8} // in sixteenths, for the left and the right of a sample
	if p.step.Y == 2 {
		far, rounding = line(y/2-1+y%2*2), [2]int32{8, 7}
	}
	for x, sample := range near {
		p.blends[x] = 3*int32(sample) + int32(far[x])
	}
	for x, blend := range p.blends {
		if p.step.X == 1 {
			p.wide[x] = (blend + 1 + int32(y%2)) >> 2
			continue
		}
		p.wide[2*x] = (3*blend + p.blends[max(x-1, 0)] + rounding[0]) >> 4
		p.wide[2*x+1] = (3*blend + p.blends[min(x+1, p.size.X-1)] + rounding[1]) >> 4
	}
	return p.wide
}
