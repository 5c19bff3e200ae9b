package mila_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/mila"
	"github.com/scoria-ml/scoria/oa"
)

func vector[T oa.Element](e *oa.Engine, values ...T) *mila.Tensor[T] {
	return enginetest.Must(mila.FromSlice(e, []int{len(values)}, values))
}

func expect[T oa.Element](t *testing.T, err error, x *mila.Tensor[T], want ...T) {
	t.Helper()
	got, readErr := x.Read()
	if err = errors.Join(err, readErr); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestArithmetic(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		a, b := vector[int8](e, 100, -7, -128, 5), vector[int8](e, 100, 2, -1, 0)
		for _, c := range []struct {
			into     func(a, b, result *mila.Tensor[int8], ec *mila.ExecutionContext) error
			operator func(*mila.Tensor[int8]) *mila.Tensor[int8]
			want     []int8
		}{
			{mila.Add[int8], a.Add, []int8{-56, -5, 127, 5}},
			{mila.Subtract[int8], a.Sub, []int8{0, -9, -127, 5}},
			{mila.Multiply[int8], a.Mul, []int8{16, -14, -128, 0}},
			{mila.Divide[int8], a.Div, []int8{1, -3, -128, -1}},
		} {
			result := enginetest.Must(mila.NewTensor[int8](e, 4))
			expect(t, nil, result, 0, 0, 0, 0)
			expect(t, c.into(a, b, result, nil), result, c.want...)
			expect(t, nil, c.operator(b), c.want...)
		}
	})
}

func TestAliasedResultsAllocateNothing(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		a, b := vector[float32](e, 1, 2), vector[float32](e, 10, 20)
		before := e.Stats()
		err := errors.Join(mila.Subtract(a, b, b, nil), mila.Add(a, a, a, nil), mila.Scale(a, 3, a, nil))
		if after := e.Stats(); after.PeakBytes != before.PeakBytes || after.HostWaits != before.HostWaits+3 {
			t.Errorf("before %+v, after %+v", before, after)
		}
		expect(t, err, a, 6, 12)
		expect(t, nil, b, -9, -18)
	})
}

func expectScaled[T oa.Element](t *testing.T, e *oa.Engine, value T, scalar float32, want T) {
	t.Helper()
	x := vector(e, value)
	expect(t, mila.Scale(x, scalar, x, nil), x, want)
}

func TestScaleConvertsTheScalarFirst(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		expectScaled[int32](t, e, 10, 2.9, 20)
		expectScaled[int32](t, e, 10, -0.5, 0)
		expectScaled[int32](t, e, 10, float32(math.NaN()), 0)
		expectScaled[int8](t, e, 1, -300, -128)
		expectScaled[uint8](t, e, 1, 300, 255)
		expectScaled[uint8](t, e, 1, float32(math.NaN()), 0)
		expectScaled[uint32](t, e, 5, -2, 0)
		expectScaled[uint64](t, e, 1, 1e30, math.MaxUint64)
		expectScaled[int64](t, e, 1<<60+1, 2.5, 1<<61+2)
		expectScaled(t, e, true, 0.5, true)
		expectScaled(t, e, oa.ToFloat16(0.5), 1e5, oa.ToFloat16(float32(math.Inf(1))))
		expectScaled(t, e, oa.ToBFloat16(255), 1.003, oa.ToBFloat16(255))
	})
}

func expectSum[T oa.Element](t *testing.T, e *oa.Engine, want float32, values ...T) {
	t.Helper()
	if got, err := mila.Sum(vector(e, values...), nil); got != want || err != nil {
		t.Errorf("the sum of %d %T is %v, %v; want %v", len(values), values, got, err, want)
	}
}

func TestSumIsWide(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		expectSum[float32](t, e, 0)
		expectSum[int64](t, e, 0)
		expectSum(t, e, 2, true, false, true)
		expectSum[uint8](t, e, 765, 255, 255, 255)
		expectSum[int32](t, e, -0x1p32, math.MinInt32, math.MinInt32)
		expectSum[int64](t, e, 0x1p64, math.MaxInt64, math.MaxInt64)
		expectSum[int64](t, e, -1, math.MaxInt64, math.MinInt64)
		expectSum[int64](t, e, 1, 1<<32, 1-1<<32)
		expectSum[uint64](t, e, 0x1p65, math.MaxUint64, math.MaxUint64)
		expectSum(t, e, 200_000, slices.Repeat([]oa.Float16{oa.ToFloat16(2)}, 100_000)...)
	})
	expectSum[float64](t, enginetest.Open(t, "cpu"), 1, 1e12+1, -1e12)
}

func TestMatrixSharesStorage(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		x := vector[uint16](e, 1, 2)
		m := x.Matrix()
		expect(t, errors.Join(m.Set(1, 7), m.Close()), x, 1, 7)
	})
}

func TestKeepAndCapture(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		var kept, freed *mila.Tensor[int32]
		enginetest.Must(oa.Scope(func() ([]*oa.Matrix, error) {
			kept, freed = vector[int32](e, 1).Keep(), vector[int32](e, 2)
			return nil, nil
		}))
		if !errors.Is(freed.Err(), oa.ErrClosed) {
			t.Errorf("after its scope a tensor has the error %v", freed.Err())
		}
		double := oa.Capture(func(...*oa.Matrix) ([]*oa.Matrix, error) { return nil, mila.Add(kept, kept, kept, nil) })
		for range 3 {
			enginetest.Must(double.Run(context.Background()))
		}
		expect(t, nil, kept, 8)
	})
}

func TestContextDoesNotWait(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		ec := enginetest.Must(mila.NewExecutionContext(e))
		total, one := vector[int32](e, 0), vector[int32](e, 1)
		before := e.Stats()
		var err error
		for range 50 {
			err = errors.Join(err, mila.Add(total, one, total, ec))
		}
		after := e.Stats()
		if after.HostWaits != before.HostWaits || (total.Matrix().IsOnDevice() && after.Submits == before.Submits) {
			t.Errorf("the work must start and not be waited for: before %+v, after %+v", before, after)
		}
		expect(t, errors.Join(err, ec.Synchronize(), ec.Close(), ec.Close()), total, 50)
	})
}

func TestFailureInQueuedWorkComesFromSynchronize(t *testing.T) {
	for _, fault := range []string{"submit:1", "lost:1"} {
		t.Run(fault, func(t *testing.T) {
			t.Setenv("SCORIA_VULKAN_FAULT", fault)
			e := enginetest.Open(t, "vulkan")
			ec := enginetest.Must(mila.NewExecutionContext(e))
			x := vector[float32](e, 1)
			if err := mila.Add(x, x, x, ec); err != nil {
				t.Fatalf("queueing failed: %v", err)
			}
			if err := ec.Synchronize(); !errors.Is(err, oa.ErrDeviceLost) {
				t.Errorf("Synchronize returned %v", err)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	e, other := enginetest.Open(t, "cpu"), enginetest.Open(t, "cpu")
	x, one, closed := vector[float32](e, 1, 2), vector[float32](e, 1), vector[float32](e, 1, 2)
	ended, foreign := enginetest.Must(mila.NewExecutionContext(e)), enginetest.Must(mila.NewExecutionContext(other))
	if err := errors.Join(closed.Close(), ended.Close()); err != nil {
		t.Fatal(err)
	}
	second := func(_ any, err error) error { return err }
	for i, c := range []struct{ got, want error }{
		{mila.Add(x, one, x, nil), oa.ErrShape},
		{mila.Add(one, one, x, nil), oa.ErrShape},
		{mila.Scale(one, 2, x, nil), oa.ErrShape},
		{x.Mul(one).Err(), oa.ErrShape},
		{mila.Add(x, x.Mul(one), nil, nil), oa.ErrShape},
		{second(mila.FromSlice(e, []int{3}, []int8{1})), oa.ErrShape},
		{mila.Add(x, x, nil, nil), oa.ErrArgument},
		{mila.Add(x, &mila.Tensor[float32]{}, x, nil), oa.ErrArgument},
		{mila.Add(x, x, x, &mila.ExecutionContext{}), oa.ErrArgument},
		{(*mila.ExecutionContext)(nil).Synchronize(), oa.ErrArgument},
		{(*mila.Tensor[int8])(nil).Matrix().Err(), oa.ErrArgument},
		{second(mila.NewTensor[int8](e, -1)), oa.ErrArgument},
		{second(mila.NewTensor[int8](nil, 1)), oa.ErrArgument},
		{second(mila.NewExecutionContext(nil)), oa.ErrArgument},
		{mila.Add(x, closed, x, nil), oa.ErrClosed},
		{mila.Add(x, x, x, ended), oa.ErrClosed},
		{second(mila.Sum(x, ended)), oa.ErrClosed},
		{ended.Synchronize(), oa.ErrClosed},
		{mila.Add(x, x, x, foreign), oa.ErrEngineMismatch},
		{mila.Add(x, vector[float32](other, 1, 2), x, nil), oa.ErrEngineMismatch},
	} {
		if !errors.Is(c.got, c.want) || !strings.HasPrefix(c.got.Error(), "mila.") {
			t.Errorf("case %d: got %v, want %v", i, c.got, c.want)
		}
	}
	expect(t, nil, x, 1, 2)
}
