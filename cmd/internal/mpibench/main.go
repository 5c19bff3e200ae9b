//go:build mpi

// Command mpibench runs under mpirun. `mpibench train` times the default training step on all ranks against one, with a
// thread for each. `mpibench allreduce` times plax.AllReduce against MPI_Allreduce.
package main

import (
	"flag"
	"fmt"
	"log"
	"slices"
	"time"
)

var rounds = flag.Int("rounds", 9, "turns for each contender")

func main() {
	flag.Parse()
	run := map[string]func() error{"train": benchTraining, "allreduce": benchAllReduce}[flag.Arg(0)]
	if run == nil || *rounds < 1 {
		log.Fatal("usage: mpibench [-rounds N] train|allreduce")
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

type contender struct {
	name string
	call func() error
}

// race gives the contenders turns, in an order that reverses every round, and describes each one's speed beside the
// first's. The ranks start each call together. A figure is the median over the rounds.
func race(together func() error, contenders ...contender) (table string, _ error) {
	const callsInTurn = 3
	turns := make([][]float64, len(contenders))
	// Round -1 warms up.
	for round := -1; round < *rounds; round++ {
		for i := range contenders {
			if round%2 != 0 {
				i = len(contenders) - 1 - i
			}
			seconds, err := medianTime(callsInTurn, together, contenders[i].call)
			if err != nil {
				return "", err
			}
			if round >= 0 {
				turns[i] = append(turns[i], seconds)
			}
		}
	}
	for i, c := range contenders {
		ratios := make([]float64, *rounds)
		for round := range ratios {
			ratios[round] = turns[0][round] / turns[i][round]
		}
		table += fmt.Sprintf("%-36s %6.1f ms  %.2fx (%.2f to %.2f)\n",
			c.name, 1e3*median(turns[i]), median(ratios), slices.Min(ratios), slices.Max(ratios))
	}
	return table, nil
}

func medianTime(calls int, together, call func() error) (float64, error) {
	seconds := make([]float64, calls)
	for i := range seconds {
		if err := together(); err != nil {
			return 0, err
		}
		start := time.Now()
		if err := call(); err != nil {
			return 0, err
		}
		seconds[i] = time.Since(start).Seconds()
	}
	return median(seconds), nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
