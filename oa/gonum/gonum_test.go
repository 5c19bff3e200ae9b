package gonum_test

import (
	"errors"
	"fmt"
	"log"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/gonum"
)

func Example() {
	e, err := oa.NewEngine()
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	x, err := gonum.From(e, oa.F32, mat.NewDense(2, 3, []float64{1, 2, 3, 4, 5, 6}))
	if err != nil {
		log.Fatal(err)
	}
	gram, err := gonum.ToDense(x.MatMulNT(x))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(mat.Formatted(gram))
	// Output:
	// ⎡14  32⎤
	// ⎣32  77⎦
}

func TestRoundTrip(t *testing.T) {
	dense := mat.NewDense(3, 3, []float64{1, -2, 3, 4, 5, 6, 7, 8, 9})
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		for _, m := range []mat.Matrix{
			dense, dense.T(), dense.Slice(1, 3, 0, 2), dense.ColView(1), mat.NewDiagDense(2, []float64{1, 2}),
			mat.NewSymDense(2, []float64{1, 2, 0, 3}), &mat.Dense{},
		} {
			x := enginetest.Must(gonum.From(e, oa.F32, m))
			for _, dtype := range []oa.DType{oa.F32, oa.F16, oa.BF16, oa.I8, oa.I64} {
				if got := enginetest.Must(gonum.ToDense(x.Cast(dtype).Permute(1, 0))); !mat.Equal(got, m.T()) {
					t.Errorf("%T through %v came back as %v", m, dtype, got)
				}
			}
		}
		wide := enginetest.Must(oa.FromSlice(e, []int{2}, []int32{1<<30 + 1, -1}))
		if got := enginetest.Must(gonum.ToDense(wide)); !mat.Equal(got, mat.NewVecDense(2, []float64{1<<30 + 1, -1})) {
			t.Errorf("a vector came back as %v", got)
		}
	})
	fine := mat.NewDense(1, 1, []float64{0.1})
	x := enginetest.Must(gonum.From(enginetest.Open(t, "cpu"), oa.F64, fine))
	if got := enginetest.Must(gonum.ToDense(x)); !mat.Equal(got, fine) {
		t.Errorf("F64 came back as %v", got)
	}
}

func TestRefusals(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	second := func(_ any, err error) error { return err }
	for i, c := range []struct{ got, want error }{
		{second(gonum.From(e, oa.F32, nil)), oa.ErrArgument},
		{second(gonum.From(e, oa.F32, (*mat.Dense)(nil))), oa.ErrArgument},
		{second(gonum.From(e, oa.F32, mat.NewDiagDense(100_000, nil))), oa.ErrArgument},
		{second(gonum.From(nil, oa.F32, mat.NewDense(1, 1, nil))), oa.ErrArgument},
		{second(gonum.From(e, oa.I32, mat.NewDense(1, 1, nil))), oa.ErrDType},
		{second(gonum.ToDense(nil)), oa.ErrArgument},
		{second(gonum.ToDense(enginetest.Must(oa.Ones(e, []int{1, 1, 1})))), oa.ErrShape},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("case %d: got %v, want %v", i, c.got, c.want)
		}
	}
}
