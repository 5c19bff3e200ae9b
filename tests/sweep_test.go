package tests

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/scoria-ml/scoria/oa"
)

// problem is a computation of some random size, and its answers.
type problem struct {
	name   string
	inputs []array
	call   func(x matrices) matrices
	want   []array
	slack  float64 // multiplies the tolerance, unless it is 0
}

// sweep solves seeded problems in random layouts, eagerly or in a plan. On the CPU, one, two and three threads must
// give the same bits.
func sweep(t *testing.T, onCPU, onVulkan int, pose func(r *rand.Rand, dtype oa.DType) problem) {
	each(t, func(t *testing.T, e *oa.Engine) {
		for seed := range rounds(e, onCPU, onVulkan) {
			r := seeded(seed)
			dtype := pick(r, oa.F32, oa.F32, oa.F32, oa.F32, oa.F16, oa.BF16, oa.F64)
			engines := []*oa.Engine{e, shared(t, "cpu", 1), shared(t, "cpu", 3)}
			if !isCPU(e) {
				if engines = engines[:1]; dtype == oa.F64 {
					dtype = oa.F32
				}
			}
			p := pose(r, dtype)
			t.Run(fmt.Sprint(seed, " ", dtype, " ", p.name), func(t *testing.T) {
				// On the CPU a lone caller gets all the threads, which is what is being compared.
				if !isCPU(e) {
					t.Parallel()
				}
				scoped(func() { p.solve(t, r, engines) })
			})
		}
	})
}

func (p problem) solve(t *testing.T, r *rand.Rand, engines []*oa.Engine) {
	var inputs []placed
	for i, a := range p.inputs {
		l := pick(r, layouts...)
		inputs = append(inputs, a.in(l))
		t.Logf("input %d is %v %v, %s", i, a.dtype, a.shape, l)
	}
	how := trial{captured: r.IntN(3) == 0}
	t.Log("captured:", how.captured)
	f := func(in ...*oa.Matrix) (matrices, error) { return p.call(in), nil }
	var first matrices
	for _, e := range engines {
		results, err := how.call(f, placeAll(e, inputs))
		check(t, err)
		for i, want := range p.want {
			if first == nil {
				expectWithin(t, fmt.Sprint("result ", i), results[i], want, max(p.slack, 1)*tolerances[want.dtype])
			} else if !bytes.Equal(must(results[i].Bytes()), must(first[i].Bytes())) {
				t.Errorf("result %d depends on the number of threads", i)
			}
		}
		if first == nil {
			first = results
		}
	}
}

// extent returns a size up to the limit: small, next to a multiple of 16, or any.
func extent(r *rand.Rand, limit int) int {
	return max(1, min(limit, pick(r, 1+r.IntN(40), 16*r.IntN(limit/16+1)+r.IntN(3)-1, 1+r.IntN(limit))))
}

// pullBack returns y, then the gradients of dot(y, weights) with respect to the first `variables` of x.
func pullBack(x matrices, variables int, weights *oa.Matrix, f func(matrices) *oa.Matrix) matrices {
	places := descending(make([]float64, variables))
	return append(matrices{f(x)}, gradients(x, places, func(x matrices) *oa.Matrix { return dot(f(x), weights) })...)
}
