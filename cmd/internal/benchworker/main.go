// Command benchworker is Scoria's side of bench/compare.py. It also writes the inputs that the other libraries use.
// SCORIA_DEVICE chooses the device, and GOMAXPROCS the threads.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"

	"github.com/scoria-ml/scoria/cmd/internal/bench"
	"github.com/scoria-ml/scoria/internal/worker"
	"github.com/scoria-ml/scoria/oa"
)

type scoria struct{ engine *oa.Engine }

func (scoria) Version() string {
	device, _, err := oa.ChooseDevice(os.Getenv("SCORIA_DEVICE"))
	if err != nil {
		return err.Error()
	}
	return "Scoria on " + device.Name() + ", " + device.Detail()
}

// Load opens a new engine, so that no workload inherits the pool of the last.
func (s *scoria) Load(name, folder string) (worker.Job, error) {
	workloads, err := bench.Select(name)
	if err != nil {
		return nil, err
	}
	if err := s.engine.Close(); err != nil {
		return nil, err
	}
	if s.engine, err = oa.NewEngine(); err != nil {
		return nil, err
	}
	instance, err := workloads[0].Open(context.Background(), s.engine)
	if err != nil {
		return nil, err
	}
	return instance, worker.WriteInputs(folder, len(instance.Inputs), func(i int) (worker.Tensor, error) {
		values, err := instance.Inputs[i].ReadF32()
		return worker.Tensor{Shape: instance.Inputs[i].Shape(), Values: values}, err
	})
}

func list(patterns []string) error {
	workloads, err := bench.Select(patterns...)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(workloads)
}

func main() {
	log.SetFlags(0)
	listing := flag.Bool("list", false, "describe the workloads that the arguments name, and exit")
	flag.Parse()
	var err error
	if *listing {
		err = list(flag.Args())
	} else {
		err = worker.Serve(&scoria{}, os.Stdin, os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}
