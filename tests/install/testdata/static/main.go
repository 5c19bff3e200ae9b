// Command static says what it makes of each device spec.
package main

import (
	"errors"
	"fmt"
	"log"

	"github.com/scoria-ml/scoria/oa"
)

func main() {
	e, err := oa.NewEngine(oa.WithDevice("auto"))
	if err != nil {
		log.Fatal(err)
	}
	// Large enough to start the engine's threads.
	x := oa.Chain(oa.Ones(e, []int{512, 512}))
	corner, err := x.MatMulNT(x).At(0)
	fmt.Println(e.Device().Spec(), corner, err)

	_, reason, _ := oa.ChooseDevice("auto")
	fmt.Println(reason)
	_, err = oa.NewEngine(oa.WithDevice("vulkan"))
	fmt.Println(errors.Is(err, oa.ErrNoDevice), err)
}
