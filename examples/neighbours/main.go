// Command neighbours finds the nearest of 100,000 vectors to some queries, by the cosine of the angle between them.
package main

import (
	"fmt"
	"log"

	"github.com/scoria-ml/scoria/oa"
)

// index holds vectors [N, D] and their lengths [N].
type index struct{ vectors, lengths *oa.Matrix }

func newIndex(vectors *oa.Matrix) index { return index{vectors, lengths(vectors)} }

// lengths are never 0, so a vector of zeros has cosine 0 with everything.
func lengths(vectors *oa.Matrix) *oa.Matrix { return vectors.Norm(1).ClampMin(1e-12).Flatten() }

// nearest returns the k best cosines of each query [Q, D], and their rows. The product's own kernel divides by the lengths.
func (ix index) nearest(queries *oa.Matrix, k int) (oa.TopKResult, error) {
	cosine := oa.NoopEpilogue()
	cosine.RowScale, cosine.RowOp = lengths(queries), oa.ScaleDivide
	cosine.ColScale, cosine.ColOp = ix.lengths, oa.ScaleDivide
	return oa.TopK(queries.MatMulNTEpilogue(ix.vectors, cosine), k, -1)
}

func main() {
	e, err := oa.Default()
	if err != nil {
		log.Fatal(err)
	}
	vectors := oa.Chain(oa.Zeros(e, []int{100_000, 64})).PhiloxNormal(0, 1, 1)
	originals := vectors.Narrow(0, 500, 503)
	queries := originals.Add(originals.PhiloxNormal(0, 0.5, 2))

	found, err := newIndex(vectors).nearest(queries, 3)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("rows nearest to noisy copies of rows 500 to 502:", found.Indices)
	fmt.Println("their cosines:", found.Values)
}
