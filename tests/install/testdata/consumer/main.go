// Command consumer fits a line, as a program outside the module would.
package main

import (
	"fmt"
	"log"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/optim"
)

func main() {
	e := must(oa.NewEngine(oa.WithDevice("cpu")))
	x := must(oa.FromF32On(e, []int{3, 2}, []float32{1, 0, 0, 1, 1, 1}))
	y := must(oa.FromF32On(e, []int{3, 1}, []float32{2, -1, 1}))
	w := must(oa.Ones(e, []int{1, 2}))
	check(w.SetRequiresGrad(true))

	optimizer := must(optim.NewAdamW(map[string]*oa.Matrix{"w": w}, optim.DefaultAdamW()))
	for left := 200.0; left > 0; left-- {
		check(optimizer.SetRate(left / 2000))
		check(optimizer.ZeroGrad())
		check(x.MatMulNT(w).Sub(y).Pow(2).Mean(oa.AllAxes).Backward())
		check(optimizer.Step())
	}
	fmt.Printf("weights %.1f\n", must(oa.Read[float32](w)))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
