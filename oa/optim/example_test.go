package optim_test

import (
	"context"
	"fmt"
	"log"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/optim"
)

// A whole step is traced once, and its rate still changes from run to run.
func Example() {
	x, err := oa.FromF32([]int{1}, []float32{0})
	if err != nil {
		log.Fatal(err)
	}
	if err := x.SetRequiresGrad(true); err != nil {
		log.Fatal(err)
	}
	optimizer, err := optim.NewAdamW(map[string]*oa.Matrix{"x": x}, optim.DefaultAdamW())
	if err != nil {
		log.Fatal(err)
	}
	step := oa.Capture(func(...*oa.Matrix) ([]*oa.Matrix, error) {
		if err := optimizer.ZeroGrad(); err != nil {
			return nil, err
		}
		if err := x.SubScalar(3).Pow(2).Backward(); err != nil {
			return nil, err
		}
		return nil, optimizer.Step()
	})
	for left := 200.0; left > 0; left-- {
		if err := optimizer.SetRate(left / 1000); err != nil {
			log.Fatal(err)
		}
		if _, err := step.Run(context.Background()); err != nil {
			log.Fatal(err)
		}
	}
	best, err := x.Item()
	fmt.Printf("%.1f %v\n", best, err)
	// Output: 3.0 <nil>
}
