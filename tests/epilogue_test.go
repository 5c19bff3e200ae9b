package tests

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/oa"
)

// Each bit of `fields` turns one on.
func TestEpilogueFieldsTakeOneDispatch(t *testing.T) {
	r := seeded(1)
	const rows, cols, all = 70, 45, 1<<10 - 1
	a, b := noise(r, oa.F32, 1, rows, 300), factor(r, oa.F32, 300, cols, 300)
	rowScale, colScale := positives(rows).draw(r, oa.F32, 0), positives(cols).draw(r, oa.F32, 0)
	product := productNT(a, b)
	each(t, func(t *testing.T, e *oa.Engine) {
		x, w, r, c, diagonal := a.on(e), b.on(e), rowScale.in(spaced)(e), colScale.on(e), colScale.in(spaced)(e)
		for trial := range rounds(e, 60, 4) {
			fields := append([]int{all, 0}, seeded(trial).IntN(all))[min(trial, 2)]
			has := func(bit int) bool { return fields>>bit&1 != 0 }
			epilogue, want := oa.NoopEpilogue(), product
			epilogue.RowOp, epilogue.ColOp = oa.ScaleOp(fields&1), oa.ScaleOp(fields>>1&1)
			scalings := []func(a, b float64) float64{oa.ScaleMultiply: mul, oa.ScaleDivide: div}
			for bit, field := range []func(){
				func() { epilogue.Alpha, want = -0.5, zip(want, f32(nil, -0.5), mul) },
				func() { epilogue.Beta, want = 0.25, zip(want, f32(nil, 0.25), add) },
				func() { epilogue.RowScale, want = r, zip(want, rowScale.reshaped(rows, 1), scalings[epilogue.RowOp]) },
				func() { epilogue.ColScale, want = c, zip(want, colScale, scalings[epilogue.ColOp]) },
				func() { epilogue.ClampMin, want = new(-0.25), zip(want, f32(nil, -0.25), math.Max) },
				func() { epilogue.ClampMax, want = new(0.5), zip(want, f32(nil, 0.5), math.Min) },
				func() { epilogue.PowExponent, want = new(2.0), zip(want, want, mul) },
				func() { epilogue.DiagOutput = diagonal },
			} {
				if has(2 + bit) {
					field()
				}
			}
			var y *oa.Matrix
			expectEqual(t, "dispatches", dispatches(e, func() { y = x.MatMulNTEpilogue(w, epilogue) }), 1)
			expect(t, epilogue.String(), y, want)
			if got := must(fetch(y)); epilogue.DiagOutput != nil {
				expectWithin(t, "the diagonal", diagonal,
					tabulate(oa.F32, []int{cols}, func(i []int) float64 { return got.at(i[0], i[0]) }), 0)
			}
		}
	})
}

func TestEpilogueCorners(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, e *oa.Engine) {
		square := []int{2, 2}
		x, scale := f32(square, 1, 2, 3, 4).on(e), list(oa.F32, 2, 10).on(e)
		y := x.MatMulNTEpilogue(x, oa.MatmulEpilogue{Alpha: 1, RowScale: scale, ColScale: scale, DiagOutput: scale})
		expect(t, "a product whose diagonal replaces its scales", y, f32(square, 20, 220, 220, 2500))
		expect(t, "the diagonal", scale, list(oa.F32, 20, 2500))
		crossed := oa.MatmulEpilogue{Alpha: 1, ClampMin: new(9.0), ClampMax: new(7.0)}
		expect(t, "crossed bounds", x.MatMulNTEpilogue(x, crossed), f32(square, 7, 7, 7, 7))
		none := x.Narrow(1, 0, 0)
		expect(t, "no depth", none.MatMulNTEpilogue(none, oa.MatmulEpilogue{Alpha: 1, Beta: 3}),
			f32(square, 3, 3, 3, 3))
		err := x.MatMulNTEpilogue(x, oa.MatmulEpilogue{Beta: 1}).Err()
		if !strings.Contains(fmt.Sprint(err), "NoopEpilogue") {
			t.Errorf("Alpha 0 gave %v", err)
		}
	})
}

func TestEpilogueAsAValue(t *testing.T) {
	scale := list(oa.F32, 1, 2).on(shared(t, "cpu", 2))
	full := oa.MatmulEpilogue{Alpha: 2, Beta: -1, RowScale: scale, RowOp: oa.ScaleDivide, ClampMin: new(0.0),
		DiagOutput: scale}
	expectEqual(t, "String", full.String(),
		"MatmulEpilogue{Alpha: 2, Beta: -1, RowScale: [2], RowOp: Divide, ClampMin: 0, DiagOutput: [2]}")
	expectEqual(t, "IsNoop with an op but no scale", oa.MatmulEpilogue{Alpha: 1, ColOp: oa.ScaleDivide}.IsNoop(), true)
	for _, changed := range []oa.MatmulEpilogue{
		{}, {Alpha: 1, Beta: 1}, {Alpha: 1, RowScale: scale}, {Alpha: 1, ColScale: scale},
		{Alpha: 1, ClampMin: new(-inf)},
		{Alpha: 1, ClampMax: new(inf)}, {Alpha: 1, PowExponent: new(1.0)}, {Alpha: 1, DiagOutput: scale},
	} {
		if changed.IsNoop() || changed.Equal(oa.NoopEpilogue()) || oa.NoopEpilogue().Equal(changed) ||
			!changed.Equal(changed.Clone()) {
			t.Errorf("%v compares wrongly", changed)
		}
	}
	clone := full.Clone()
	*clone.ClampMin = 1
	expectEqual(t, "Equal once the clone has changed", clone.Equal(full), false)
}

func TestEpilogueJSON(t *testing.T) {
	expectEqual(t, "the no-op", string(must(json.Marshal(oa.NoopEpilogue()))),
		`{"alpha":1,"beta":0,"row_scale":null,"col_scale":null,"row_op":"Multiply","col_op":"Multiply",`+
			`"clamp_min":null,"clamp_max":null,"pow_exponent":null,"diag_output":null}`)

	scale := list(oa.F32, 1, 2).on(shared(t, "cpu", 2))
	want := oa.MatmulEpilogue{Alpha: 0.1, Beta: -1, ColScale: scale, ColOp: oa.ScaleDivide, PowExponent: new(0.0)}
	text := string(must(json.Marshal(want)))
	if !regexp.MustCompile(`"col_scale":\{"shape":\[2\],"device_id":0,"buffer_id":\d+\}`).MatchString(text) {
		t.Errorf("the JSON is %s", text)
	}
	got := oa.MatmulEpilogue{ClampMin: new(1.0)}
	check(t, json.Unmarshal([]byte(text), &got))
	for _, bad := range []string{
		`{}`, `[]`, strings.Replace(text, "Divide", "Add", 1), strings.Replace(text, "[2]", "[3]", 1),
		strings.Replace(text, `"buffer_id":`, `"buffer_id":1`, 1),
		strings.Replace(text, `"device_id":0`, `"device_id":5`, 1),
	} {
		expectError(t, json.Unmarshal([]byte(bad), &got), oa.ErrArgument)
	}
	expectEqual(t, "Equal after the round trip and the refusals", got.Equal(want), true)

	check(t, scale.Close())
	expectError(t, json.Unmarshal([]byte(text), &got), oa.ErrArgument)
	expectError(t, errorOf(json.Marshal(want)), oa.ErrClosed)
}
