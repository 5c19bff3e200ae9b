package mpi_test

import (
	"fmt"
	"log"

	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/mpi"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

// Build this with -tags mpi, and start it with `mpirun -np 3`. It prints [9 12].
func Example() {
	world, err := mpi.Init()
	if err != nil {
		log.Fatal(err)
	}
	engine, err := world.NewEngine()
	if err != nil {
		log.Fatal(err)
	}
	mesh, err := world.NewMesh(engine, []int{world.Size()}, []string{"data"})
	if err != nil {
		log.Fatal(err)
	}

	addRows := tenzr.ShardMap(func(rows ...*tenzr.Array) ([]*tenzr.Array, error) {
		return []*tenzr.Array{plax.Psum(plax.ReduceSum(rows[0], []int{0}, false), "data")}, nil
	}, mesh, []tenzr.PartitionSpec{{{"data"}}}, []tenzr.PartitionSpec{{}})
	results, err := addRows(tenzr.FromSlice(engine, []int{3, 2}, []float32{1, 2, 3, 4, 5, 6}))
	if err != nil {
		log.Fatal(err)
	}
	sums, err := tenzr.Read[float32](results[0])
	if err != nil {
		log.Fatal(err)
	}
	if world.Rank() == 0 {
		fmt.Println(sums)
	}
	if err := world.Close(); err != nil {
		log.Fatal(err)
	}
}
