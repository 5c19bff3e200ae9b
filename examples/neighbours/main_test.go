package main

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/gonum"
)

func TestNearestAgreesWithAPlainSearch(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		const count, asked, width, k = 300, 5, 16, 4
		vectors := oa.Chain(oa.Zeros(e, []int{count, width})).PhiloxNormal(0, 1, 1)
		queries := oa.Chain(oa.Zeros(e, []int{asked, width})).PhiloxNormal(0, 3, 2)
		if err := vectors.Narrow(0, 7, 8).Zero(); err != nil {
			t.Fatal(err)
		}
		found := enginetest.Must(newIndex(vectors).nearest(queries, k))
		rows, cosines := enginetest.Must(oa.Read[int32](found.Indices)), enginetest.Must(found.Values.ReadF32())

		v, q := enginetest.Must(gonum.ToDense(vectors)), enginetest.Must(gonum.ToDense(queries))
		for i := range asked {
			want, order := make([]float64, count), make([]int, count)
			for j := range want {
				if a, b := q.RawRowView(i), v.RawRowView(j); j != 7 {
					want[j] = floats.Dot(a, b) / floats.Norm(a, 2) / floats.Norm(b, 2)
				}
			}
			floats.Argsort(want, order)
			slices.Reverse(want)
			slices.Reverse(order)
			for j := range k {
				if row, cosine := rows[i*k+j], cosines[i*k+j]; int(row) != order[j] || !(math.Abs(float64(cosine)-want[j]) < 1e-5) {
					t.Errorf("query %d: got row %d at %v, want %d at %v", i, row, cosine, order[j], want[j])
				}
			}
		}
	})
}
