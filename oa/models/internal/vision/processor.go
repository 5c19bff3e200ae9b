package vision

import (
	"cmp"
	"fmt"
	"image"
	"sync"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/images"
)

// MaxSide bounds what a model reads, by the area of a square. A ResNet needs about 250 bytes for each pixel.
const MaxSide = 2048

// Processor does what one of transformers' image processors does with PIL.
type Processor struct {
	resized func(from image.Point) image.Point // nil keeps the size
	filter  images.Filter
	crops   []image.Point // of the centre, in turn
	fixed   image.Point   // the size of every result, or zero
	values  [3][256]float32
}

// Pixels are an image as a model reads it: [height, width, 3].
type Pixels struct {
	Size   image.Point
	Values []float32
}

// Size returns that of every prepared image, or zero if it depends on the image.
func (p *Processor) Size() image.Point { return p.fixed }

// Neighbouring bands both read the rows where they meet.
const leastBandRows = 32

// Prepare resizes, crops and normalises, with a band of rows for each thread.
func (p *Processor) Prepare(img image.Image, threads int) (Pixels, error) {
	size, err := images.SizeOf(img)
	if err != nil {
		return Pixels{}, err
	}
	if p.resized != nil {
		size = p.resized(size)
	}
	// Each crop is black outside the one before it.
	part, visible := image.Rectangle{Max: size}, image.Rectangle{Max: size}
	for _, crop := range p.crops {
		visible = visible.Intersect(part)
		part.Min = part.Min.Add(image.Pt((part.Dx()-crop.X)>>1, (part.Dy()-crop.Y)>>1))
		part.Max = part.Min.Add(crop)
	}
	if part.Dx()*part.Dy() > MaxSide*MaxSide {
		return Pixels{}, fmt.Errorf("%w: the image is too large: the model would read %d by %d pixels, and the limit is %d in all",
			oa.ErrArgument, part.Dx(), part.Dy(), MaxSide*MaxSide)
	}
	visible, values := visible.Intersect(part), make([]float32, 3*part.Dx()*part.Dy())
	bands := max(min(threads, part.Dy()/leastBandRows), 1)
	errs := make([]error, bands)
	fill := func(i int) {
		top, bottom := part.Dy()*i/bands, part.Dy()*(i+1)/bands
		band := image.Rect(part.Min.X, part.Min.Y+top, part.Max.X, part.Min.Y+bottom)
		var cropped *image.RGBA
		if cropped, errs[i] = images.ResizeAndCrop(img, size, band, p.filter); errs[i] == nil {
			p.normalise(values[3*part.Dx()*top:], cropped, visible.Sub(band.Min))
		}
	}
	var helpers sync.WaitGroup
	for i := 1; i < bands; i++ {
		helpers.Go(func() { fill(i) })
	}
	fill(0)
	helpers.Wait()
	return Pixels{part.Size(), values}, cmp.Or(errs...)
}

func (p *Processor) normalise(values []float32, img *image.RGBA, visible image.Rectangle) {
	for y := range img.Rect.Dy() {
		for x := range img.Rect.Dx() {
			var levels [3]byte
			if image.Pt(x, y).In(visible) {
				levels = [3]byte(img.Pix[y*img.Stride+4*x:])
			}
			*(*[3]float32)(values), values = [3]float32{p.values[0][levels[0]], p.values[1][levels[1]], p.values[2][levels[2]]}, values[3:]
		}
	}
}

// Stack returns images of one size as [batch, 3, height, width], with the channels last in memory.
func Stack(e *oa.Engine, batch []Pixels) *oa.Matrix {
	size, values := batch[0].Size, batch[0].Values
	if len(batch) > 1 {
		values = make([]float32, 0, len(batch)*len(values))
		for _, pixels := range batch {
			if values = append(values, pixels.Values...); pixels.Size != size {
				return oa.Chain(nil, fmt.Errorf("the images have the %w: they come out as %v and as %v", oa.ErrShape, size, pixels.Size))
			}
		}
	}
	return firstChannels(oa.Chain(oa.FromSlice(e, []int{len(batch), size.Y, size.X, 3}, values)))
}
