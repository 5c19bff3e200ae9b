package ranks

import (
	"slices"
	"sync"
	"testing"

	"github.com/scoria-ml/scoria/internal/comm"
	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
)

func TestBucketsHoldEachMatrixOnce(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	sized := func(dtype oa.DType, bytes int) *oa.Matrix {
		return enginetest.Must(oa.FullOf(e, dtype, []int{bytes / dtype.Size()}, 1))
	}
	matrices := func() []*oa.Matrix {
		list := []*oa.Matrix{sized(oa.I64, 8), sized(oa.F32, 4), sized(oa.F32, loneBytes)}
		for range 17 {
			list = append(list, sized(oa.F32, bucketBytes/16))
		}
		return list
	}
	var lengths []int
	for _, bucket := range bucketsOf(matrices()) {
		lengths = append(lengths, len(bucket))
	}
	if !slices.Equal(lengths, []int{1, 1, 16, 2}) {
		t.Errorf("the buckets hold %v matrices", lengths)
	}
	var all sync.WaitGroup
	defer all.Wait()
	for _, c := range comm.NewLocal(3, comm.DefaultTimeout) {
		all.Go(func() {
			own := matrices()
			err := Group{c}.AddMatrices(own)
			for i, m := range own {
				if sums := enginetest.Must(m.ReadF32()); err != nil || slices.Min(sums) != 3 || slices.Max(sums) != 3 {
					t.Errorf("matrix %d has other sums (%v)", i, err)
				}
			}
		})
	}
}
