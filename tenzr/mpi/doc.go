// Package mpi makes a [tenzr.Mesh] of the processes that mpirun has started, on one machine or many. A
// [tenzr.ShardMap] runs on it as it does within one process, and its collectives are MPI's.
//
// Build with -tags mpi, which needs an MPI library: on Debian, libopenmpi-dev and openmpi-bin, and elsewhere CC=mpicc.
// Without the tag no MPI is needed, and [Init] returns [oa.ErrUnsupported].
//
// Every rank runs the same program, and must call the same ShardMaps in the same order, so start them from one
// goroutine. Ranks that disagree, or whose function fails, all get an error and can go on. A rank that waits longer than
// the time limit gets an error too, and after that the ranks can only exit. MPI cannot give up a transfer that has begun,
// so one that stalls for that long ends the process, with a message and status 1.
package mpi
