package tenzr_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

type array = *tenzr.Array

func vector(e *oa.Engine, values ...float32) array {
	return tenzr.FromSlice(e, []int{len(values)}, values)
}

func wantValues[T oa.Element](t *testing.T, a array, want ...T) {
	t.Helper()
	if got, err := tenzr.Read[T](a); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q with %q", err, kind, text)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestConstructors(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		wantValues(t, tenzr.Zeros(e, oa.Bool, []int{2}), false, false)
		wantValues[int8](t, tenzr.Full(e, oa.I8, []int{1, 2}, 300), 127, 127)
		wantValues[float32](t, tenzr.FullLike(vector(e, 1, 2), 0.5), 0.5, 0.5)
		wantValues[float32](t, tenzr.Iota(e, oa.F32, []int{2, 2}, -2), 0, 0, 1, 1)
		wantValues[uint64](t, tenzr.Scalar(e, oa.U64, 1<<40), 1<<40)

		like := enginetest.Must(oa.Zeros(e, []int{3, 3}))
		uniform, normal := enginetest.Must(oa.PhiloxUniform(like, -1, 2, 7)), enginetest.Must(oa.PhiloxNormal(like, 1, 2, math.MaxUint64))
		wantValues(t, tenzr.RandomUniform(e, oa.F32, like.Shape(), -1, 2, 7), enginetest.Must(uniform.ReadF32())...)
		wantValues(t, tenzr.RandomNormal(e, oa.F32, like.Shape(), 1, 2, math.MaxUint64), enginetest.Must(normal.ReadF32())...)
	})
}

func TestBadArraysCarryErrors(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	wantError(t, tenzr.Zeros(nil, oa.F32, nil).Err(), oa.ErrArgument, "tenzr.Zeros")
	wantError(t, tenzr.Zeros(e, oa.F32, []int{1 << 20, 1 << 20}).Err(), oa.ErrArgument, "array_test.go")
	wantError(t, tenzr.Full(e, 99, nil, 0).Err(), oa.ErrDType, "99")
	wantError(t, tenzr.Iota(e, oa.I32, []int{-1}, 0).Err(), oa.ErrArgument, "negative")
	wantError(t, tenzr.FromSlice(e, []int{3}, []int32{1}).Err(), oa.ErrShape, "[3]")
	wantError(t, tenzr.RandomNormal(e, oa.I32, nil, 0, 1, 1).Err(), oa.ErrDType, "tenzr.RandomNormal")
	wantError(t, tenzr.FromMatrix(nil).Matrix().Err(), oa.ErrArgument, "tenzr.FromMatrix")
	_, err := tenzr.Read[int32](vector(e, 1))
	wantError(t, err, oa.ErrDType, "F32")
	_, err = vector(e, 1, 2).Item()
	wantError(t, err, oa.ErrShape, "[2]")

	closed := vector(e, 1)
	check(t, closed.Close())
	for _, a := range []array{nil, new(tenzr.Array), closed} {
		_, err := a.Item()
		if err == nil || a.Keep().Err() == nil || tenzr.FullLike(a, 1).Err() == nil || a.Close() != nil || a.String() == "" {
			t.Errorf("%v passed for a good array", a)
		}
	}
}

func TestArraysAndMatricesShareGradientsButNoWrites(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		m := enginetest.Must(oa.FromF32On(e, []int{2}, []float32{1, 2}))
		a := tenzr.FromMatrix(m)
		check(t, m.AddScalarInPlace(2))
		check(t, a.Matrix().Zero())
		wantValues[float32](t, a, 1, 2)

		check(t, m.SetRequiresGrad(true))
		a = tenzr.FromMatrix(m)
		check(t, sumOfSquares(a).Matrix().Backward())
		wantValues[float32](t, tenzr.FromMatrix(m.GradMatrix()), 6, 8)
	})
}

func TestScopeFreesWhatItDoesNotReturnOrKeep(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	var dropped, kept array
	results, err := tenzr.Scope(func() ([]array, error) {
		dropped, kept = vector(e, 1, 2), vector(e, 3).Keep()
		return []array{plax.Slice(dropped, []int{1}, []int{2}, nil)}, nil
	})
	check(t, err)
	wantValues[float32](t, results[0], 2)
	wantValues[float32](t, kept, 3)
	wantError(t, dropped.Err(), oa.ErrClosed, "Scope")
}

func TestMeshesAndShardingsAreChecked(t *testing.T) {
	six := openEngines(t, "cpu", 6)
	e := six[0]
	refused := func(engines []*oa.Engine, shape []int, names ...string) error {
		_, err := tenzr.NewMesh(engines, shape, names)
		return err
	}
	wantError(t, refused(six, []int{2, 2}, "x", "y"), oa.ErrShape, "6 replicas")
	wantError(t, refused(six, []int{-2, -3}, "x", "y"), oa.ErrShape, "[-2 -3]")
	wantError(t, refused(nil, []int{0}, "x"), oa.ErrShape, "0 replicas")
	wantError(t, refused(six, []int{2, 3}, "x", "x"), oa.ErrArgument, "distinct")
	wantError(t, refused(six, []int{2, 3}, "x"), oa.ErrArgument, "a name for each axis")
	wantError(t, refused([]*oa.Engine{nil}, nil), oa.ErrArgument, "nil")
	wantError(t, refused([]*oa.Engine{e, six[1], e}, []int{3}, "x"), oa.ErrArgument, "replicas 0 and 2 have the same engine")

	mesh := enginetest.Must(tenzr.NewMesh(six, []int{2, 3}, []string{"x", "y"}))
	x := tenzr.Iota(e, oa.I32, []int{6, 1}, 0)
	constrain := func(spec ...[]string) array {
		return plax.WithShardingConstraint(x, tenzr.NamedSharding{Mesh: mesh, Spec: spec})
	}
	wantValues[int32](t, constrain([]string{"y", "x"}), 0, 1, 2, 3, 4, 5)
	wantValues[int32](t, plax.WithShardingConstraint(x, tenzr.NamedSharding{}), 0, 1, 2, 3, 4, 5)
	wantError(t, constrain(nil, []string{"x"}).Err(), oa.ErrShape, "axis 1 of [6 1]")
	wantError(t, constrain(nil, nil, nil).Err(), oa.ErrShape, "more axes")
	wantError(t, constrain([]string{"z"}).Err(), oa.ErrArgument, `not "z"`)
	wantError(t, constrain([]string{"x", "x"}).Err(), oa.ErrArgument, "twice")
}
