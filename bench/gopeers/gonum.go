package main

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	"github.com/scoria-ml/scoria/internal/worker"
)

type gonumJob struct{ a, b, product blas32.General }

func general(rows, columns int, values []float32) blas32.General {
	return blas32.General{Rows: rows, Cols: columns, Stride: columns, Data: values}
}

func gonumProduct(a, b worker.Tensor) (worker.Job, error) {
	m, n, k := a.Shape[0], b.Shape[0], a.Shape[1]
	return gonumJob{general(m, k, a.Values), general(n, k, b.Values), general(m, n, make([]float32, m*n))}, nil
}

func (j gonumJob) Step() error {
	blas32.Gemm(blas.NoTrans, blas.Trans, 1, j.a, j.b, 0, j.product)
	return nil
}

func (j gonumJob) Answer() ([]float32, error) { return j.product.Data, j.Step() }
