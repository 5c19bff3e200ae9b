package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/scoria-ml/scoria/internal/comm"
	"github.com/scoria-ml/scoria/internal/mpicomm"
	"github.com/scoria-ml/scoria/oa"
)

// errReported marks a failure that this or another rank has printed already.
var errReported = errors.New("reported")

// launch trains alone, or with the other ranks if mpirun started this process.
func (o *trainOptions) launch(ctx context.Context) error {
	if o.timeout <= 0 {
		return fmt.Errorf("--timeout must be positive, got %v", o.timeout)
	}
	if mpicomm.Launched() == 0 {
		return o.run(ctx)
	}
	world, err := mpicomm.Start(o.timeout)
	if err != nil {
		return fmt.Errorf("cannot train under mpirun: %w", err)
	}
	o.team.Comm = world
	o.openEngine = func(...oa.Option) (*oa.Engine, error) {
		return oa.NewEngine(world.Place.Options(o.flags.Lookup("device").Value.String())...)
	}
	err = comm.Settle(world, "finishing", o.run(ctx))
	if err == nil {
		return world.Close("exiting")
	}
	// The leader knows of every rank's failure, unless it is out of reach. It prints before any rank can exit, since mpirun
	// then ends the rest.
	if o.team.Leads() || world.Broken() {
		printError(err)
	}
	_ = world.Close("exiting") // it can only repeat the failure
	return errors.Join(errReported, err)
}

// describeRanks continues a sentence about the device.
func (r *trainRun) describeRanks() string {
	if r.team.Comm == nil {
		return ""
	}
	mode := "data-parallel"
	if r.team.ExpertParallel {
		mode = "expert-parallel"
	}
	return fmt.Sprintf(", %s; ranks: %d, threads on this one: %d", mode, r.team.Size(), r.engine.Threads())
}
