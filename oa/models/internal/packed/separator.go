package packed

import (
	"context"

	"github.com/scoria-ml/scoria/oa"
)

// run is a stretch of the row whose texts have one length.
type run struct{ start, texts, length int }

// of views the run's part of a row [1, time, ...] as [texts, length, ...].
func (r run) of(row *oa.Matrix) *oa.Matrix {
	part := row.Narrow(1, r.start, r.start+r.texts*r.length)
	if r.texts == 1 || part.Err() != nil {
		return part
	}
	return part.View(append([]int{r.texts, r.length}, row.Shape()[2:]...)...)
}

// square cuts a lone text's part from a mask or a bias [..., query, key], which may be nil.
func (r run) square(m *oa.Matrix) *oa.Matrix {
	for axis := max(m.Rank()-2, 0); axis < m.Rank(); axis++ {
		if m.Size(axis) > 1 {
			m = m.Narrow(axis, r.start, r.start+r.length)
		}
	}
	return m
}

// separator is the nn.Cache under which each text attends to itself alone.
type separator struct {
	ctx     context.Context
	runs    []run
	longest int
}

// fitsAnyText reports whether a mask or a bias, which may be nil, is the same for every text: one that was made for
// nn.Pass.Longest, or has no axis of time.
func (s *separator) fitsAnyText(m *oa.Matrix) bool {
	return m == nil || max(m.Size(-1), m.Size(-2)) <= s.longest
}

func (s *separator) partOf(m *oa.Matrix, r run) *oa.Matrix {
	if s.fitsAnyText(m) {
		r.start = 0
	}
	return r.square(m)
}

// Attend frees each run's result at once. Their sizes vary without end, and the pool keeps as many blocks of each size
// as were ever in use together.
func (s *separator) Attend(q, k, v *oa.Matrix, options oa.AttentionOptions) *oa.Matrix {
	if err := s.ctx.Err(); err != nil {
		return oa.Chain(nil, err)
	}
	runs := s.runs
	if len(runs) == 1 && runs[0].texts == 1 {
		return q.Attention(k, v, options)
	}
	if !s.fitsAnyText(options.Mask) || !s.fitsAnyText(options.Bias) {
		runs = singly(runs)
	}
	attend := func(r run) *oa.Matrix {
		own := options
		own.Mask, own.Bias = s.partOf(options.Mask, r), s.partOf(options.Bias, r)
		return r.of(q).Attention(r.of(k), r.of(v), own)
	}
	shape := []int{1, q.Size(1), q.Size(2), v.Size(3)}
	part := attend(runs[0])
	if len(runs) == 1 || part.Err() != nil {
		return part.Reshape(shape...)
	}
	joined, err := oa.FullOf(q.Engine(), q.DType(), shape, 0)
	for i := 0; i < len(runs) && err == nil; i++ {
		if i > 0 {
			part = attend(runs[i])
		}
		err = runs[i].of(joined).CopyFrom(part)
		_ = part.Close()
	}
	return oa.Chain(joined, err)
}

// singly returns a run for each text.
func singly(runs []run) (texts []run) {
	for _, r := range runs {
		for i := range r.texts {
			texts = append(texts, run{start: r.start + i*r.length, texts: 1, length: r.length})
		}
	}
	return texts
}
