//go:build mpi

package main

import (
	"fmt"

	"github.com/scoria-ml/scoria/cmd/internal/train"
	"github.com/scoria-ml/scoria/internal/comm"
	"github.com/scoria-ml/scoria/internal/mpicomm"
	"github.com/scoria-ml/scoria/oa"
)

func benchTraining() error {
	world, err := mpicomm.Start(comm.DefaultTimeout)
	if err != nil {
		return err
	}
	text, err := train.ReadText("")
	if err != nil {
		return err
	}
	contenders := []contender{
		{name: "training step, one rank"},
		{name: fmt.Sprint(world.Size(), " ranks, data-parallel")},
		{name: fmt.Sprint(world.Size(), " ranks, expert-parallel")},
	}
	for i, team := range []train.Team{{}, {Comm: world}, {Comm: world, ExpertParallel: true}} {
		if team.Comm == nil && world.Rank() > 0 {
			contenders[i].call = func() error { return nil } // it sleeps at the next meeting
		} else if contenders[i].call, err = stepper(team, text); err != nil {
			return err
		}
	}
	table, err := race(func() error { return comm.Agree(world, comm.Call{Name: "starting a step"}) }, contenders...)
	if err != nil {
		return err
	}
	if world.Rank() == 0 {
		fmt.Print(table)
	}
	return world.Close("exiting")
}

func stepper(team train.Team, text *train.Text) (func() error, error) {
	engine, err := oa.NewEngine(oa.WithDevice("cpu"), oa.WithThreads(1))
	if err != nil {
		return nil, err
	}
	trainer, err := team.New(engine, train.DefaultConfig(), text)
	return func() error {
		_, err := trainer.Step()
		return err
	}, err
}
