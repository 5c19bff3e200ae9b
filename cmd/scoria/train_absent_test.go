//go:build !mpi

package main

import "testing"

func TestUnderMpirunWithoutTheTag(t *testing.T) {
	t.Setenv("OMPI_COMM_WORLD_SIZE", "2")
	expectRefusal(t, "-tags mpi", tinyTraining(trainingText(t))...)
}
