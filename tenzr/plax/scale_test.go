package plax_test

import (
	"math/rand/v2"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

func wantHost(t *testing.T, a array, want host) {
	t.Helper()
	got, err := download(a)
	if err == nil {
		err = differ(got, want, equal.accepts(want.dtype))
	}
	if err != nil {
		t.Error(err)
	}
}

func fixedDrawer(dtype oa.DType, s style) *drawer {
	return &drawer{dtype: dtype, style: s, random: rand.New(rand.NewPCG(1, 2))}
}

func TestLongSorts(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		for _, dtype := range []oa.DType{oa.F32, oa.I64} {
			x := fixedDrawer(dtype, wide).arrayOf(dtype, wide, ints(2, 20011))
			values, indices := sorted(x, x.shape[1], 1, true)
			wantHost(t, plax.Argsort(x.upload(e), 1, true), indices)
			wantHost(t, plax.Sort(x.upload(e), 1, true), values)
			_, indices = sorted(x, 1500, 1, false)
			wantHost(t, plax.TopK(x.upload(e), 1500, 1, false).Indices, indices)
		}
	})
}

// A scatter that compared every update with every other, or with every target, would not finish.
func TestScatterWhenAllIndicesCollide(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		const n = 1 << 17
		x, indices, updates := tenzr.Zeros(e, oa.I32, ints(n)), tenzr.Full(e, oa.I32, ints(n), 1), tenzr.Iota(e, oa.I32, ints(n), 0)
		for op, want := range map[plax.Combiner]word{"sum": n * (n - 1) / 2, "set": n - 1, "max": n - 1, "multiply": 0} {
			wantHost(t, plax.Slice(plax.Scatter(x, indices, updates, 0, op), ints(0), ints(3), nil), host{oa.I32, ints(3), []word{0, want, 0}})
		}
	})
}

func TestHalvesAccumulateInF32(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		const n = 4096 // in F16, adding ones stalls at 2048
		ones, want := tenzr.Full(e, oa.F16, ints(n), 1), host{oa.F16, ints(1), []word{fromFloat(n)}}
		wantHost(t, plax.ReduceSum(ones, nil, true), want)
		wantHost(t, plax.ReduceWindow(ones, tenzr.Scalar(e, oa.F16, 0), ints(n), nil, nil, nil, plax.CombineAdd), want)
		wantHost(t, plax.ScatterAdd(tenzr.Zeros(e, oa.F16, ints(1)), tenzr.Zeros(e, oa.I32, ints(n)), ones, 0), want)
		wantHost(t, plax.DotGeneral(plax.Reshape(ones, ints(1, n)), ones, ints(1), ints(0), nil, nil), want)
	})
}

func TestConvolutionDoesNotStoreItsPatches(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		const side, taps = 128, 9
		x, w := tenzr.Iota(e, oa.F32, ints(1, 1, side, side), 3), tenzr.Iota(e, oa.F32, ints(1, 1, taps, taps), 2)
		gradients := tenzr.Grad(func(a ...array) array {
			return plax.ReduceSum(plax.Conv2d(a[0], a[1], [2]int{1, 1}, [2]int{taps / 2, taps / 2}), nil, false)
		})(x, w)
		wantHost(t, plax.ReduceMax(gradients[0], nil, false), host{oa.F32, nil, []word{fromFloat(taps * taps * (taps - 1) / 2)}})
		if peak, patches := e.Stats().PeakBytes, int64(4*side*side*taps*taps); peak > patches/8 {
			t.Errorf("the peak was %d bytes, and all patches take %d", peak, patches)
		}
	})
}

func TestDynamicSlicesDoNotWaitForTheDevice(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		x := tenzr.FromSlice(e, ints(4), []int32{3, 9, 5, 1})
		before := e.Stats().HostWaits
		start := []array{plax.Argmax(x, 0)}
		result := plax.DynamicUpdateSliceAt(x, plax.Neg(plax.DynamicSliceAt(x, start, ints(2))), start)
		if waits := e.Stats().HostWaits - before; waits != 0 {
			t.Errorf("the host waited %d times", waits)
		}
		wantHost(t, plax.Neg(result), host{oa.I32, ints(4), []word{^word(2), 9, 5, ^word(0)}})
	})
}

func TestCollectivesOfOneReplicaPassValuesAndGradients(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		x := fixedDrawer(oa.F32, smooth).array(ints(2, 3))
		exchanged := func(x array) array {
			x = plax.AllGather(plax.AllReduce(x, plax.CombineMax, [][]int{{0}}), -1, nil)
			x = plax.ReduceScatter(plax.AllToAll(x, 0, 1, 1, nil), "sum", 1, nil)
			return plax.Pmean(plax.Psum(x, "data"), "")
		}
		weights := x.upload(e)
		wantHost(t, exchanged(weights), x)
		wantHost(t, tenzr.Grad(func(a ...array) array { return inner(exchanged(a[0]), weights) })(weights)[0], x)
	})
}
