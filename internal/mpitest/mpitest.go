// Package mpitest starts tests and benchmarks under Open MPI's mpirun.
package mpitest

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Only a job that hangs gets this old.
const limit = 5 * time.Minute

// Mpirun returns the start of a command line for ranks that may share cores. It does not say how they connect.
func Mpirun() []string {
	return strings.Fields(`mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca osc pt2pt
		--mca mpi_yield_when_idle 1 --timeout ` + strconv.Itoa(int(limit.Seconds())))
}

// Local returns the start of a command line for ranks on this machine.
func Local() []string {
	return append(Mpirun(), strings.Fields("--mca oob_tcp_if_include lo --mca btl self,vader")...)
}

// Command returns a process that does not outlive the test, and whose ranks end with it.
func Command(t testing.TB, line ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), limit+10*time.Second)
	t.Cleanup(cancel)
	process := exec.CommandContext(ctx, line[0], line[1:]...)
	process.Cancel = func() error { return process.Process.Signal(syscall.SIGTERM) }
	process.WaitDelay = 10 * time.Second
	// Jobs that start together can trip over each other's folder for sessions.
	process.Env = append(os.Environ(), "OMPI_MCA_orte_tmpdir_base="+sessionDir(t))
	return process
}

// sessionDir has a shorter name than t.TempDir, since it holds a socket.
func sessionDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "mpi")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// IsRank reports whether mpirun started this process.
func IsRank() bool { return os.Getenv("OMPI_COMM_WORLD_RANK") != "" }

// Rerun runs the calling test, and nothing else, on that many ranks. It returns their output. A rank may exit without
// ending MPI.
func Rerun(t *testing.T, ranks int, flags ...string) (string, error) {
	levels := strings.Split(t.Name(), "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	output, err := Command(t, slices.Concat(Local(), []string{
		"--mca", "orte_allowed_exit_without_sync", "1", "-np", strconv.Itoa(ranks),
		os.Args[0], "-test.v", "-test.run", strings.Join(levels, "/"),
	}, flags)...).CombinedOutput()
	return string(output), err
}

// OnRanks runs the body in that many processes, as the calling test, which must pass in each. MPI starts only once in a
// process, so a test can call this once. The flags are for the test binary.
func OnRanks(t *testing.T, ranks int, body func(), flags ...string) {
	t.Helper()
	if IsRank() {
		body()
		return
	}
	output, err := Rerun(t, ranks, flags...)
	if passes := strings.Count(output, "--- PASS: "+t.Name()+" ("); err != nil || passes != ranks {
		t.Fatalf("%d of %d ranks passed (%v):\n%s", passes, ranks, err, output)
	}
}
