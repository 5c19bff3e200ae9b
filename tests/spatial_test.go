package tests

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/scoria-ml/scoria/oa"
)

func drawConvolution(r *rand.Rand) (p placing, x, w array) {
	axes := pick(r, 1, 2, 2, 3)
	p.groups = pick(r, 1, 2, 3)
	in := pick(r, 1, 1, 2)
	xShape, wShape := []int{pick(r, 1, 2), p.groups * in}, []int{p.groups * pick(r, 1, 1, 2, 5), in}
	for i := range axes {
		taps, dilation := pick(r, 1, 2, 3, 3, 6-axes), pick(r, 1, 1, 2)
		p.stride, p.dilation = append(p.stride, pick(r, 1, 1, 2, 2, 3)), append(p.dilation, dilation)
		p.before, p.after = append(p.before, r.IntN(3)), append(p.after, r.IntN(3))
		room := 3
		if i == axes-1 {
			room = []int{0, 400, 40, 10}[axes]
		}
		xShape, wShape = append(xShape, (taps-1)*dilation+1+r.IntN(room)), append(wShape, taps)
	}
	return p, noise(r, oa.F32, 1, xShape...), noise(r, oa.F32, 1, wShape...)
}

// check compares a convolution, both of its gradients and its transpose.
func (p placing) check(t *testing.T, e *oa.Engine, x, w array, captured bool) {
	t.Helper()
	what, want := fmt.Sprint(p, x.shape, w.shape), p.convolve(x, w)
	g := noise(seeded(1), oa.F32, 1, want.shape...)
	ofWeight := array{oa.F32, w.shape, make([]float64, len(w.data))}
	p.links(x.shape, w.shape, g.shape, func(from, by, to int) { ofWeight.data[by] += x.data[from] * g.data[to] })
	back := oa.ConvTransposeOptions{Stride: p.stride, Padding: p.before, PaddingAfter: p.after, Dilation: p.dilation, Groups: p.groups}
	for i, extent := range x.shape[2:] {
		back.OutputPadding = append(back.OutputPadding, (extent+p.before[i]+p.after[i]-(w.shape[2+i]-1)*p.dilation[i]-1)%p.stride[i])
	}
	in := matrices{x.leafOn(e), w.leafOn(e), g.on(e)}
	got := must(trial{captured: captured}.call(func(in ...*oa.Matrix) (matrices, error) {
		y := in[0].Conv(in[1], nil, p.options())
		return matrices{y.Detach().Neg(), in[2].ConvTranspose(in[1].Detach(), nil, back)}, dot(y, in[2]).Backward()
	}, in))
	expect(t, what, got[0].Neg(), want)
	expect(t, what+" transposed", got[1], p.transposed(g, w, x.shape))
	expect(t, what+" by the input", in[0].GradMatrix(), p.transposed(g, w, x.shape))
	expectWithin(t, what+" by the weight", in[1].GradMatrix(), ofWeight, gradientSlack*tolerances[oa.F32])
}

func TestConvolutionsOfEveryForm(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		for i := range rounds(e, 60, 1) {
			p, x, w := drawConvolution(seeded(i))
			scoped(func() { p.check(t, e, x, w, i%3 == 0) })
		}
	})
}

// These images are cut into bands, or many share a task. An infinity at the start of a row must not reach the row before.
func TestDepthwiseConvolutionOfLargerImages(t *testing.T) {
	e := shared(t, "cpu", 2)
	for i, shape := range [][]int{{2, 2, 150, 37}, {1, 2, 5300}, {1, 2, 21, 9, 17}, {41, 3, 7, 7}, {1, 83, 6, 14}} {
		each := func(value int) []int { return slices.Repeat([]int{value}, len(shape)-2) }
		for _, stride := range []int{1, 2} {
			p := placing{each(stride), each(1), each(1), each(1), shape[1]}
			x, w := noise(seeded(1), oa.F32, 1, shape...), noise(seeded(2), oa.F32, 1, append([]int{shape[1], 1}, each(3)...)...)
			if i == 0 {
				x.data[5*37] = inf
			}
			p.check(t, e, x, w, (i+stride)%2 == 0)
		}
	}
}

// Filters of 5 and 7 rows have a loop of their own, which takes 7 rows of results at a time.
func TestDepthwiseConvolutionByTallFilters(t *testing.T) {
	e := shared(t, "cpu", 2)
	for i, shape := range [][]int{{1, 2, 165, 17}, {2, 3, 9, 17}, {1, 5, 3, 11}} {
		for _, taps := range [][]int{{5, 5}, {7, 7}, {7, 2}} {
			p := placing{[]int{1, 1}, []int{3, 2}, []int{3, 2}, []int{1, 1 + i%2}, shape[1]}
			x, w := noise(seeded(1), oa.F32, 1, shape...), noise(seeded(2), oa.F32, 1, append([]int{shape[1], 1}, taps...)...)
			p.check(t, e, x, w, taps[0] == 5)
		}
	}
}

func TestConvolutionsPadAsAsked(t *testing.T) {
	e := shared(t, "cpu", 2)
	x, w := noise(seeded(1), oa.F32, 1, 1, 2, 4, 5), noise(seeded(2), oa.F32, 1, 2, 2, 2, 4)
	circular := oa.PadOptions{Mode: oa.PadCircular}
	want := placing{[]int{1, 1}, []int{0, 0}, []int{0, 0}, []int{2, 1}, 1}.convolve(continued(continued(x, 2, 1, 1, circular), 3, 1, 2, circular), w)
	expect(t, "the same size", x.on(e).Conv(w.on(e), nil, oa.ConvOptions{Same: true, PaddingMode: oa.PadCircular, Dilation: []int{2, 1}}), want)
}

func TestPadsOfEveryModeAndWidth(t *testing.T) {
	e := shared(t, "cpu", 2)
	for _, o := range []oa.PadOptions{{Value: 7}, {Mode: oa.PadReflect}, {Mode: oa.PadReplicate}, {Mode: oa.PadCircular}} {
		for _, extent := range []int{1, 2, 4} {
			x := noise(seeded(extent), oa.I32, 100, extent, 2)
			for _, before := range []int{-1, 0, 1, 3, 11} {
				for _, after := range []int{-2, 0, 2, 4, 9} {
					if max(-before, 0)+max(-after, 0) < extent {
						expect(t, fmt.Sprint(o, extent, before, after), x.on(e).Pad([]int{0, 0, before, after}, o), continued(x, 0, before, after, o))
					}
				}
			}
		}
	}
}

func TestAdaptivePoolsOfEverySize(t *testing.T) {
	e := shared(t, "cpu", 2)
	for extent := 1; extent <= 11; extent++ {
		x := noise(seeded(extent), oa.F32, 1, 2, 3, extent, 2)
		for _, size := range [][]int{{1, 1}, {2, 1, 1}, {1, 2}, {2, 1}, {3, 3}, {4, 2}, {6, 2}, {7, 1}, {13, 2}} {
			expect(t, fmt.Sprint("the mean ", extent, size), x.on(e).AdaptiveAvgPool(size), pooledAdaptively(x, size, mean))
			expect(t, fmt.Sprint("the largest ", extent, size), x.on(e).AdaptiveMaxPool(size), pooledAdaptively(x, size, floats.Max))
		}
	}
	level := f32([]int{2, 3}, 1, 1, 1, 1, 1, 1).leafOn(e)
	check(t, level.AdaptiveMaxPool([]int{1, 2}).Sum(oa.AllAxes).Backward())
	expect(t, "the gradient of ties", level.GradMatrix(), f32([]int{2, 3}, 1, 1, 0, 0, 0, 0))
}

func TestEinsumEquations(t *testing.T) {
	e := shared(t, "cpu", 2)
	for _, c := range []struct {
		equation, plain string
		shapes          [][]int
	}{
		{"ij,jk", "ij,jk->ik", [][]int{{2, 3}, {3, 4}}},
		{"bA", "bA->Ab", [][]int{{2, 3}}},
		{"ii", "ii->", [][]int{{3, 3}}},
		{"iji->ij", "", [][]int{{3, 2, 3}}},
		{"iii->i", "", [][]int{{3, 3, 3}}},
		{"i,j->ji", "", [][]int{{2}, {3}}},
		{",i->i", "", [][]int{{}, {3}}},
		{"ij,ij->i", "", [][]int{{2, 3}, {1, 3}}},
		{"ij,jk->ik", "", [][]int{{2, 1}, {3, 4}}},
		{"ij,jk->ik", "", [][]int{{2, 0}, {0, 4}}},
		{"...ij,...jk", "abij,bjk->abik", [][]int{{2, 1, 2, 3}, {4, 3, 2}}},
		{"i...j->j", "iabj->j", [][]int{{2, 3, 2, 4}}},
		{"i...->...i", "i->i", [][]int{{2}}},
		{"bn,anm,bm->ba", "", [][]int{{2, 5}, {3, 5, 4}, {2, 4}}},
		{"ab,cd,bc,de,a->e", "", [][]int{{2, 3}, {4, 2}, {3, 4}, {2, 3}, {2}}},
	} {
		var x []array
		var in matrices
		for i, shape := range c.shapes {
			x = append(x, noise(seeded(i), oa.F32, 1, shape...))
			in = append(in, x[i].on(e))
		}
		expect(t, c.equation, oa.Chain(oa.Einsum(c.equation, in...)), einsum(cmp.Or(c.plain, c.equation), x))
	}
}

// From left to right, this would make a matrix of 2^32 elements.
func TestEinsumMultipliesTheCheapPairFirst(t *testing.T) {
	ones := must(oa.Ones(shared(t, "cpu", 2), []int{1 << 16, 2}))
	y := oa.Chain(oa.Einsum("ij,kj,kl->il", ones, ones, ones))
	expect(t, "the product", y.Max(oa.AllAxes), list(oa.F32, 1<<17))
}

func TestReshapeInfersOneExtent(t *testing.T) {
	e := shared(t, "cpu", 2)
	x := noise(seeded(1), oa.F32, 1, 2, 6)
	expect(t, "a reshape", x.on(e).Reshape(3, -1, 2), x.reshaped(3, 2, 2))
	expect(t, "a view", x.on(e).View(-1), x.reshaped(12))
	empty := must(oa.Zeros(e, []int{0, 3}))
	expect(t, "an empty one", empty.Reshape(-1, 5), f32([]int{0, 5}))
	expectError(t, empty.Reshape(0, -1).Err(), oa.ErrShape)
	expectError(t, x.on(e).Reshape(5, -1).Err(), oa.ErrShape)
}

func TestSpatialOpsAndLossesRefuse(t *testing.T) {
	e := shared(t, "cpu", 2)
	f := func(shape ...int) *oa.Matrix { return must(oa.Ones(e, shape)) }
	sum := func(equation string, in ...*oa.Matrix) *oa.Matrix { return oa.Chain(oa.Einsum(equation, in...)) }
	x, w, labels := f(1, 4, 5), f(4, 2, 3), list(oa.I32, 0, 3).on(e)
	for kind, refused := range map[error]matrices{
		oa.ErrShape: {
			x.Conv(w, nil, oa.ConvOptions{}), x.Conv(f(3, 2, 3), nil, oa.ConvOptions{Groups: 2}), x.Conv(f(4, 4, 6), nil, oa.ConvOptions{}),
			x.Conv(w, nil, oa.ConvOptions{Groups: 2, Stride: []int{1, 1}}), x.ConvTranspose(w, f(4), oa.ConvTransposeOptions{}),
			x.ConvTranspose(w, nil, oa.ConvTransposeOptions{Padding: []int{4}}), x.GroupNorm(nil, nil, 3, 0), x.GroupNorm(f(2), nil, 2, 0),
			x.Pad([]int{1}, oa.PadOptions{}), x.Pad([]int{-3, -3}, oa.PadOptions{}), f(0).Pad([]int{1, 0}, oa.PadOptions{Mode: oa.PadReflect}),
			x.AdaptiveAvgPool([]int{1, 1, 1, 1}), f(2, 0).AdaptiveMaxPool([]int{1}),
			sum("ij", x), sum("ijk,ijk", x, w), sum("iij", x), sum("ijkl...", x),
			f(2, 3).CrossEntropyLoss(labels, oa.CrossEntropyOptions{Weights: f(2)}), f(2, 3).CrossEntropyLoss(f(2), oa.CrossEntropyOptions{}),
			f(3).BinaryCrossEntropyWithLogits(f(3), oa.BinaryCrossEntropyOptions{Weights: f(3, 1)}),
		},
		oa.ErrArgument: {
			x.Conv(w, nil, oa.ConvOptions{Groups: -2}), x.Conv(w, nil, oa.ConvOptions{Groups: 2, Same: true, Stride: []int{2}}),
			x.ConvTranspose(w, nil, oa.ConvTransposeOptions{OutputPadding: []int{1}}), x.AdaptiveAvgPool([]int{0}),
			x.Pad([]int{1, 1}, oa.PadOptions{Mode: oa.PadReflect, Value: 1}), x.Pad([]int{1 << 40, 0}, oa.PadOptions{Mode: oa.PadCircular}),
			sum("ijk,ijk", x), sum("ijk->ii", x), sum("ijk->l", x), sum("i1k", x), sum("......", x), sum(""),
			f(2, 3).CrossEntropyLoss(labels, oa.CrossEntropyOptions{}), f(2, 4).CrossEntropyLoss(labels, oa.CrossEntropyOptions{Smoothing: 2}),
			f(2, 4).CrossEntropyLoss(labels, oa.CrossEntropyOptions{Reduction: 3}),
		},
	} {
		for i, m := range refused {
			t.Run(fmt.Sprint(kind, i), func(t *testing.T) { expectError(t, m.Err(), kind) })
		}
	}
}
