package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/scoria-ml/scoria/internal/comm"
	"github.com/scoria-ml/scoria/internal/mpicomm"
	"github.com/scoria-ml/scoria/oa"
	"github.com/spf13/pflag"
)

// errReported marks a failure that this or another rank has printed already.
var errReported = errors.New("reported")

// launch trains alone, or with the other ranks if mpirun started this process.
func (o *trainOptions) launch(ctx context.Context) error {
	return launchRanks(o.timeout, func(world *mpicomm.World) error {
		if world != nil {
			o.team.Comm, o.openEngine = world, engineOfRank(world, o.flags)
		}
		return o.run(ctx)
	})
}

func engineOfRank(world *mpicomm.World, flags *pflag.FlagSet) func(...oa.Option) (*oa.Engine, error) {
	return func(...oa.Option) (*oa.Engine, error) {
		return oa.NewEngine(world.Place.Options(flags.Lookup("device").Value.String())...)
	}
}

// launchRanks gives run the world of ranks, which is nil unless mpirun started this process.
func launchRanks(timeout time.Duration, run func(*mpicomm.World) error) error {
	if timeout <= 0 {
		return fmt.Errorf("--timeout must be positive, got %v", timeout)
	}
	if mpicomm.Launched() == 0 {
		return run(nil)
	}
	world, err := mpicomm.Start(timeout)
	if err != nil {
		return fmt.Errorf("cannot train under mpirun: %w", err)
	}
	err = comm.Settle(world, "finishing", run(world))
	if err == nil {
		return world.Close("exiting")
	}
	// The leader knows of every rank's failure, unless it is out of reach. It prints before any rank can exit, since mpirun
	// then ends the rest.
	if world.Rank() == 0 || world.Broken() {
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
