// Command router trains a mixture-of-experts layer that has a router of its own.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/optim"
)

// train teaches the layer to flip a token's sign where its first feature is negative, and returns each step's loss.
func train(ctx context.Context, layer nn.Layer, batch *oa.Matrix, steps int) (*oa.Matrix, error) {
	optimizer, err := optim.NewAdamW(nn.Parameters(layer), optim.DefaultAdamW())
	if err != nil {
		return nil, err
	}
	step := oa.Capture(func(...*oa.Matrix) ([]*oa.Matrix, error) {
		x := batch.PhiloxNormal(0, 1, 0) // drawn anew on each run
		loss := layer.Forward(x).MSELoss(x.Mul(x.Narrow(1, 0, 1).Sign()))
		return []*oa.Matrix{loss}, errors.Join(optimizer.ZeroGrad(), loss.Backward(), optimizer.Step())
	})
	defer step.Close()

	rate := optim.Warmup(steps/10, optim.Cosine(0.03, 0, steps-steps/10))
	var losses []*oa.Matrix
	for i := range steps {
		if err := optimizer.SetRate(rate(i)); err != nil {
			return nil, err
		}
		results, err := step.Run(ctx)
		if err != nil {
			return nil, err
		}
		losses = append(losses, results[0])
	}
	return oa.Concat(losses, 0)
}

func main() {
	const tokens, width, hidden, experts, topK, steps = 256, 8, 16, 4, 2, 300
	e, err := oa.Default()
	if err != nil {
		log.Fatal(err)
	}
	e.SetRNGSeed(1)
	layer, err := newCosineMoE(e, width, hidden, experts, topK)
	if err != nil {
		log.Fatal(err)
	}
	losses, err := oa.Chain(train(context.Background(), layer, oa.Chain(oa.Zeros(e, []int{tokens, width})), steps)).ReadF32()
	if err != nil {
		log.Fatal(err)
	}
	for i := 0; i < steps; i += 50 {
		fmt.Printf("step %3d: loss %.3f\n", i, losses[i])
	}
}
