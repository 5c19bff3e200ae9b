// Package batching decides how texts share a pass through an encoder.
package batching

import "github.com/scoria-ml/scoria/oa"

// Shape is how an engine is best kept busy.
type Shape struct {
	Tokens  int // in a full batch
	Workers int // batches that run at once
}

// ShapeOf gives a CPU's threads a batch each, which beats sharing every kernel; they still share those of a lone batch.
// Such a batch is enough to repay reading the weights, and small enough for the activations to stay in one core's
// cache. A GPU needs more to fill it.
func ShapeOf(e *oa.Engine) Shape {
	if e.Device().IsGPU() {
		return Shape{Tokens: 4096, Workers: 1}
	}
	return Shape{Tokens: 384, Workers: e.Threads()}
}
