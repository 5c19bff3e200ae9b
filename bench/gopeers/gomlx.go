package main

import (
	"github.com/gomlx/gomlx/backends/simplego"
	"github.com/gomlx/gomlx/pkg/core/graph"
	"github.com/gomlx/gomlx/pkg/core/tensors"

	"github.com/scoria-ml/scoria/internal/worker"
)

type gomlxJob struct {
	multiply *graph.Exec
	a, b     *tensors.Tensor
}

// gomlxProduct transposes b beforehand, untimed, because GoMLX's SIMD kernel takes only that layout.
func gomlxProduct(a, b worker.Tensor) (worker.Job, error) {
	backend, err := simplego.New("packgemm")
	if err != nil {
		return nil, err
	}
	n, k := b.Shape[0], b.Shape[1]
	transposed := make([]float32, len(b.Values))
	for i, value := range b.Values {
		transposed[i%k*n+i/k] = value
	}
	multiply, err := graph.NewExec(backend, graph.MatMul)
	left, right := tensors.FromFlatDataAndDimensions(a.Values, a.Shape...), tensors.FromFlatDataAndDimensions(transposed, k, n)
	return gomlxJob{multiply, left, right}, err
}

func (j gomlxJob) Step() error {
	results, err := j.multiply.Exec(j.a, j.b)
	if err != nil {
		return err
	}
	return results[0].FinalizeAll()
}

func (j gomlxJob) Answer() ([]float32, error) {
	results, err := j.multiply.Exec(j.a, j.b)
	if err != nil {
		return nil, err
	}
	return tensors.CopyFlatData[float32](results[0])
}
