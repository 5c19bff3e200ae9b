package tenzr_test

import (
	"fmt"
	"log"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

func meshOfFour(shape []int, axisNames ...string) *tenzr.Mesh {
	engines := make([]*oa.Engine, 4)
	for i := range engines {
		var err error
		if engines[i], err = oa.NewEngine(oa.WithDevice("cpu"), oa.WithThreads(1)); err != nil {
			log.Fatal(err)
		}
	}
	mesh, err := tenzr.NewMesh(engines, shape, axisNames)
	if err != nil {
		log.Fatal(err)
	}
	return mesh
}

func ExampleShardMap() {
	mesh := meshOfFour([]int{4}, "data")
	total := tenzr.ShardMap(func(parts ...*tenzr.Array) ([]*tenzr.Array, error) {
		return []*tenzr.Array{plax.Psum(parts[0], "data")}, nil
	}, mesh, []tenzr.PartitionSpec{{{"data"}}}, []tenzr.PartitionSpec{nil})

	results, err := total(tenzr.Iota(engine(), oa.F32, []int{8}, 0))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tenzr.Read[float32](results[0]))
	// Output: [12 16] <nil>
}

func ExampleMesh_Groups() {
	mesh := meshOfFour([]int{2, 2}, "data", "model")
	fmt.Println(mesh.Groups("data"))
	// Output: [[0 2] [1 3]] <nil>
}

func ExampleNamedSharding_ShardShape() {
	mesh := meshOfFour([]int{2, 2}, "data", "model")
	sharding := tenzr.NamedSharding{Mesh: mesh, Spec: tenzr.PartitionSpec{{"data"}, nil, {"model"}}}
	fmt.Println(sharding.ShardShape([]int{8, 3, 6}))
	// Output: [4 3 3] <nil>
}
