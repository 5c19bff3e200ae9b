package models

import (
	"context"
	"fmt"
	"image"
	"slices"

	"github.com/scoria-ml/scoria/internal/batching"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/images"
	"github.com/scoria-ml/scoria/oa/models/internal/packed"
	"github.com/scoria-ml/scoria/oa/models/internal/vision"
)

// ImageSource gives an image when a model is ready for it, on any goroutine. So however many a call is given, only a few
// are decoded at a time.
type ImageSource func() (image.Image, error)

// ImageFile is the JPEG or PNG at that path, read as package images describes.
func ImageFile(path string) ImageSource {
	return func() (image.Image, error) { return images.Open(path) }
}

// ImageBytes is [ImageFile] for a file's contents.
func ImageBytes(data []byte) ImageSource {
	return func() (image.Image, error) { return images.Decode(data) }
}

// ImageOf is an image that is decoded already. Its alpha is dropped.
func ImageOf(img image.Image) ImageSource { return func() (image.Image, error) { return img, nil } }

// ImageError is the error of a call in which one image could not be read or prepared.
type ImageError struct {
	Index int // among the call's images
	Err   error
}

func (e ImageError) Error() string { return fmt.Sprintf("image %d: %v", e.Index, e.Err) }

// Unwrap returns Err.
func (e ImageError) Unwrap() error { return e.Err }

// prepare takes some of a call's count of images, of which the first has that index.
func (m *imageModel) prepare(ctx context.Context, sources []ImageSource, first, count int) ([]vision.Pixels, error) {
	batch := make([]vision.Pixels, len(sources))
	return batch, inParallel(ctx, m.engine.Threads(), len(sources), func(ctx context.Context, i int) error {
		select {
		case m.decoding <- struct{}{}:
			defer func() { <-m.decoding }()
		case <-ctx.Done():
			return ctx.Err()
		}
		if sources[i] == nil {
			return ImageError{first + i, fmt.Errorf("%w: its source is nil", oa.ErrArgument)}
		}
		img, err := sources[i]()
		if err == nil {
			batch[i], err = m.processor.Prepare(img, m.engine.Threads()/count)
		}
		if err != nil {
			return ImageError{first + i, err}
		}
		return nil
	})
}

func (m *imageModel) pixels(ctx context.Context, call string, sources []ImageSource) (*oa.Matrix, error) {
	err := checkCall(ctx, m.loaded())
	if err == nil && len(sources) == 0 {
		err = fmt.Errorf("%w: there is no image", oa.ErrArgument)
	}
	var results []*oa.Matrix
	if err == nil {
		results, err = oa.Scope(func() ([]*oa.Matrix, error) {
			batch, err := m.prepare(ctx, sources, 0, len(sources))
			if err != nil {
				return nil, err
			}
			pixels := vision.Stack(m.engine, batch).Contiguous()
			return []*oa.Matrix{pixels}, pixels.Err()
		})
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", call, err)
	}
	return results[0], nil
}

// batchStarts cuts so many images into batches whose sizes are powers of two, so that a few plans serve every call. The
// last entry is the count.
func (m *imageModel) batchStarts(count, workers int) []int {
	size := 4 // on a CPU, more only push the activations out of the cache
	if m.engine.Device().IsGPU() {
		size = 16
	}
	if m.processor.Size() == (image.Point{}) {
		size = 1
	}
	starts := []int{0}
	for done := 0; done < count; {
		for size > 1 && size*workers > count-done {
			size /= 2
		}
		for range min(workers, count-done) { // a batch for each
			done += size
			starts = append(starts, done)
		}
	}
	return starts
}

// rows returns the model's row for each image.
func (m *imageModel) rows(ctx context.Context, sources []ImageSource) ([][]float32, error) {
	if err := checkCall(ctx, m.loaded()); err != nil {
		return nil, err
	}
	rows, workers := make([][]float32, len(sources)), batching.ShapeOf(m.engine).Workers
	starts := m.batchStarts(len(sources), workers)
	return rows, inParallel(ctx, workers, len(starts)-1, func(ctx context.Context, i int) error {
		batch, err := m.prepare(ctx, sources[starts[i]:starts[i+1]], starts[i], len(sources))
		if err != nil {
			return err
		}
		return packed.Inference(func() error {
			results, err := m.network.Run(ctx, vision.Stack(m.engine, batch))
			values, err := oa.Chain(results, err).ReadF32()
			if err != nil {
				return err
			}
			if slices.ContainsFunc(values, notFinite) {
				return fmt.Errorf("the model's answer is %w", ErrNotFinite)
			}
			copy(rows[starts[i]:], slices.Collect(slices.Chunk(values, results.Size(1))))
			return nil
		})
	})
}
