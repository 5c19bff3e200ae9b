package images

import (
	"fmt"
	"image"
	"math"
	"reflect"

	"github.com/scoria-ml/scoria/oa"
)

// Resize returns the image with that size and without alpha, as PIL's convert("RGB") and resize give it.
func Resize(img image.Image, size image.Point, filter Filter) (*image.RGBA, error) {
	out, err := resize(img, size, image.Rectangle{Max: size}, filter)
	if err != nil {
		return nil, fmt.Errorf("images.Resize: %w", err)
	}
	return out, nil
}

// ResizeAndCrop returns a part of what [Resize] would, and computes no more than that. It is black where it reaches
// outside the resized image.
func ResizeAndCrop(img image.Image, size image.Point, part image.Rectangle, filter Filter) (*image.RGBA, error) {
	out, err := resize(img, size, part, filter)
	if err != nil {
		return nil, fmt.Errorf("images.ResizeAndCrop: %w", err)
	}
	return out, nil
}

// SizeOf returns an image's size, or an error if it is nil, empty or over [MaxPixels] or [MaxSide].
func SizeOf(img image.Image) (image.Point, error) {
	if v := reflect.ValueOf(img); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return image.Point{}, fmt.Errorf("%w: the image is nil", oa.ErrArgument)
	}
	size := img.Bounds().Size()
	return size, checkSize("image", size)
}

func checkSize(role string, size image.Point) error {
	if min(size.X, size.Y) < 1 || max(size.X, size.Y) > MaxSide || size.X*size.Y > MaxPixels {
		return fmt.Errorf("%w: the %s is %d by %d pixels, and must have 1 to %d in all, and at most %d a side",
			oa.ErrArgument, role, size.X, size.Y, MaxPixels, MaxSide)
	}
	return nil
}

func resize(img image.Image, size image.Point, part image.Rectangle, filter Filter) (*image.RGBA, error) {
	from, err := SizeOf(img)
	switch {
	case err != nil:
		return nil, err
	case filter < Nearest || filter > Hamming:
		return nil, fmt.Errorf("%w: there is no filter %d", oa.ErrArgument, filter)
	case min(size.X, size.Y) < 1 || max(size.X, size.Y) > math.MaxInt32:
		return nil, fmt.Errorf("%w: an image of %d by %d pixels cannot be resized to %d by %d", oa.ErrArgument, from.X, from.Y, size.X, size.Y)
	}
	if err := checkSize("result", part.Size()); err != nil {
		return nil, err
	}
	out := image.NewRGBA(image.Rectangle{Max: part.Size()})
	for i := 3; i < len(out.Pix); i += 4 {
		out.Pix[i] = 255
	}
	if inside := part.Intersect(image.Rectangle{Max: size}); !inside.Empty() {
		across := filter.tapsFor(from.X, size.X, inside.Min.X, inside.Max.X)
		down := filter.tapsFor(from.Y, size.Y, inside.Min.Y, inside.Max.Y)
		lost := from.Sub(size)
		downFirst := lost.Y > 0 && lost.Y > 2*lost.X // as in Pillow 13; the order shows in the rounding
		resample(out.SubImage(inside.Sub(part.Min)).(*image.RGBA), rowsOf(img, false), from.X, across, down, downFirst)
	}
	return out, nil
}

// resample rounds to 8 bits after each direction. It reads each row once, and adds it to the few results that are open.
func resample(out *image.RGBA, read rows, width int, across, down []taps, downFirst bool) {
	source := make([]byte, 4*width)
	row, pixels := source, make([]spread, width)
	if !downFirst {
		row = make([]byte, 4*len(across))
	}
	var open [][]int32 // the sums of the rows from `done` on
	for y, done := down[0].first, 0; done < len(down); y++ {
		for done+len(open) < len(down) && down[done+len(open)].first <= y {
			open = append(open, make([]int32, len(row)))
		}
		if len(open) == 0 {
			continue
		}
		if read(source, y); !downFirst {
			resampleRow(row, source, across, pixels)
		}
		for i, sums := range open {
			if t := down[done+i]; y-t.first < len(t.weights) {
				addRow(sums, row, t.weights[y-t.first])
			}
		}
		for ; len(open) > 0 && y+1 >= down[done].first+len(down[done].weights); done, open = done+1, open[1:] {
			for x, sum := range open[0] {
				row[x] = rounded(sum)
			}
			if to := out.Pix[done*out.Stride:]; downFirst {
				resampleRow(to, row, across, pixels)
			} else {
				for x := 0; x < len(row); x += 4 {
					copy(to[x:x+3], row[x:])
				}
			}
		}
	}
}

func rounded(sum int32) uint8 { return clip((sum + 1<<(fractionBits-1)) >> fractionBits) }

// spread is a pixel whose red and green are the two halves of a word, so that one product serves both.
type spread struct{ redAndGreen, blue int64 }

func resampleRow(to, from []byte, across []taps, pixels []spread) {
	first, last := across[0].first, across[len(across)-1]
	for x := first; x < last.first+len(last.weights); x++ {
		p := (*[4]byte)(from[4*x : 4*x+4])
		pixels[x] = spread{int64(p[0]) | int64(p[1])<<32, int64(p[2])}
	}
	for x, t := range across {
		var sum spread
		for i, p := range pixels[t.first:][:len(t.weights)] {
			sum.redAndGreen += int64(t.weights[i]) * p.redAndGreen
			sum.blue += int64(t.weights[i]) * p.blue
		}
		red := int32(sum.redAndGreen)
		green := int32((sum.redAndGreen - int64(red)) >> 32)
		*(*[4]byte)(to[4*x:]) = [4]byte{rounded(red), rounded(green), rounded(int32(sum.blue)), 255}
	}
}

func addRow(sums []int32, row []byte, weight int32) {
	for x := 0; x+4 <= len(sums); x += 4 {
		to, p := (*[4]int32)(sums[x:x+4]), (*[4]byte)(row[x:x+4])
		to[0], to[1], to[2] = to[0]+weight*int32(p[0]), to[1]+weight*int32(p[1]), to[2]+weight*int32(p[2])
	}
}
