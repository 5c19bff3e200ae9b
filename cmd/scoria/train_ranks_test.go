//go:build mpi

package main

import (
	"bufio"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/scoria-ml/scoria/cmd/internal/train"
	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/mpitest"
	"gonum.org/v1/gonum/floats"
)

// underMpirun returns a job with a group of ranks for each list of arguments.
func underMpirun(t *testing.T, mpirun []string, groups ...[]string) *exec.Cmd {
	line := slices.Clone(mpirun)
	for _, group := range groups {
		line = append(append(line, group...), ":")
	}
	job := mpitest.Command(t, line[:len(line)-1]...)
	job.Env = append(job.Env, actAsCommand+"=1", "SCORIA_DEVICE=cpu")
	return job
}

func ranks(count int, args []string) []string {
	return append([]string{"-np", strconv.Itoa(count), os.Args[0]}, args...)
}

// steady is a run whose batch and experts divide unevenly over two ranks, and leave one of four without any.
func steady(text string, more ...string) []string {
	return tinyTraining(text, append(strings.Fields("--layers 2 --batch 3 --steps 20 --dropout 0 --rate 0.05 --json"), more...)...)
}

func lossesIn(t *testing.T, dir string) (losses []float64) {
	t.Helper()
	checkpoint := enginetest.Must(train.Open(dir))
	text := enginetest.Must(train.ReadText(filepath.Join(filepath.Dir(dir), "text")))
	for _, loss := range enginetest.Must(checkpoint.Resume(enginetest.Open(t, "cpu"), checkpoint.Step, text)).Losses() {
		losses = append(losses, float64(loss))
	}
	return losses
}

// workplace returns a text, and a function that names a folder beside it.
func workplace(t *testing.T) (text string, dir func(name string) string) {
	text = fileWith(t, "text", strings.Repeat("so it goes, and so on. ", 20))
	return text, func(name string) string { return filepath.Join(filepath.Dir(text), name) }
}

// expectSameRun compares a job, which saves in a folder, with a lone process that saved in another.
func expectSameRun(t *testing.T, job *exec.Cmd, dir string, alone outcome, aloneDir string) {
	t.Helper()
	o := finished(t, job)
	if o.status != 0 || strings.Count(o.stderr, "Training ") != 1 || strings.Count(o.stderr, "step 20/") != 1 {
		t.Fatalf("want success, and one rank that prints: %+v", o)
	}
	if got, want := lossesIn(t, dir), lossesIn(t, aloneDir); len(got) != len(want) || floats.Distance(got, want, math.Inf(1)) > 1e-3 {
		t.Errorf("the losses differ:\n%v\n%v", got, want)
	}
	got, want := decoded[trainResults](t, []byte(o.stdout)), decoded[trainResults](t, []byte(alone.stdout))
	if got.Ranks < 2 || got.Parameters != want.Parameters || math.Abs(got.ValidationLoss-want.ValidationLoss) > 1e-3 ||
		!floats.EqualApprox(got.ExpertLoad[1], want.ExpertLoad[1], 1e-3) {
		t.Errorf("the results differ:\n%s%s", o.stdout, alone.stdout)
	}
}

func TestRanksFollowOneProcess(t *testing.T) {
	text, dir := workplace(t)
	alone := expectSuccess(t, steady(text, "--out", dir("alone"))...)
	for name, mode := range map[string]string{"data": "--expert-parallel=false", "experts": "--expert-parallel"} {
		t.Run(name, func(t *testing.T) {
			expectSameRun(t, underMpirun(t, mpitest.Local(), ranks(2, steady(text, mode, "--out", dir(name)))), dir(name), alone, dir("alone"))
		})
	}
}

func TestRanksOverTCP(t *testing.T) {
	network := mpitest.NewNetwork(t)
	text, dir := workplace(t)
	alone := expectSuccess(t, steady(text, "--out", dir("alone"))...)
	job := underMpirun(t, network.Mpirun(), ranks(2, steady(text, "--expert-parallel", "--out", dir("two"))))
	expectSameRun(t, job, dir("two"), alone, dir("alone"))
	// The gradients of the embedding and the head alone.
	if carried, least := network.Carried(), 20*2*256*8*4; carried < least {
		t.Errorf("the link carried %d bytes, want at least %d", carried, least)
	}
}

func TestRanksResumeEachOthersCheckpoints(t *testing.T) {
	text, dir := workplace(t)
	start := func(name string) []string {
		return steady(text, "--steps", "8", "--expert-parallel", "--out", dir(name))
	}
	resume := func(name string) []string { return []string{"train", "--resume", dir(name), "--steps", "20", "--json"} }
	expectSuccess(t, start("alone")...)
	if o := finished(t, underMpirun(t, mpitest.Local(), ranks(4, start("run")))); o.status != 0 {
		t.Fatal(o)
	}
	alone := expectSuccess(t, resume("alone")...)
	expectSameRun(t, underMpirun(t, mpitest.Local(), ranks(3, resume("run"))), dir("run"), alone, dir("alone"))
}

func TestRanksThatDisagreeOrFail(t *testing.T) {
	text, dir := workplace(t)
	for cause, second := range map[string][]string{
		"replica 0 has --width 8; replica 1 has --width 12": steady(text, "--width", "12"),
		"replica 1: cannot read the text":                   steady(dir("missing")),
	} {
		o := finished(t, underMpirun(t, mpitest.Local(), ranks(1, steady(text)), ranks(1, second)))
		if o.status != 1 || strings.Count(o.stderr, "scoria:") != 1 || !strings.Contains(o.stderr, cause) {
			t.Errorf("got %+v, want one line with %q", o, cause)
		}
	}
}

func TestRanksKeepTheGoodCheckpoint(t *testing.T) {
	text, dir := workplace(t)
	expectSuccess(t, steady(text, "--out", dir("run"))...)
	good := enginetest.Must(train.Open(dir("run"))).Manifest
	for cause, args := range map[string][]string{
		"go on from it with --resume": steady(text, "--out", dir("run")),
		"step 20 is kept":             {"train", "--resume", dir("run"), "--steps", "21", "--rate", "1e9", "--expert-parallel"},
	} {
		o := finished(t, underMpirun(t, mpitest.Local(), ranks(2, args)))
		if o.status != 1 || strings.Count(o.stderr, "scoria:") != 1 || !strings.Contains(o.stderr, cause) {
			t.Errorf("got %+v, want one line with %q", o, cause)
		}
		expectCheckpoint(t, dir("run"), good)
	}
}

func TestRanksAfterASignalToOne(t *testing.T) {
	for name, c := range map[string]struct {
		signal syscall.Signal
		says   string
		flags  []string
	}{
		"killed":      {syscall.SIGKILL, "signal 9", []string{"--save-every", "1"}},
		"hung":        {syscall.SIGSTOP, "timed out waiting for the other replicas", []string{"--save-every", "1", "--timeout", "4s"}},
		"hung up":     {syscall.SIGHUP, "and saved; go on with --resume", nil},
		"interrupted": {syscall.SIGTERM, "and saved; go on with --resume", nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			text, dir := workplace(t)
			args := steady(text, append(c.flags, "--steps", "100000000", "--expert-parallel", "--out", dir("run"))...)
			victim := append([]string{"-np", "1", "sh", "-c", `echo "victim $$" >&2; exec "$@"`, "sh", os.Args[0]}, args...)
			job := underMpirun(t, mpitest.Local(), ranks(1, args), victim)
			lines := bufio.NewScanner(enginetest.Must(job.StderrPipe()))
			if err := job.Start(); err != nil {
				t.Fatal(err)
			}
			var log strings.Builder
			var id int
			for lines.Scan() {
				fmt.Fprintln(&log, lines.Text())
				if _, err := fmt.Sscanf(lines.Text(), "victim %d", &id); err != nil && id > 0 && strings.HasPrefix(lines.Text(), "step 10/") {
					_ = syscall.Kill(id, c.signal) // the log shows whether it arrived
				}
			}
			if err := job.Wait(); err == nil || !strings.Contains(log.String(), c.says) {
				t.Fatalf("%v, want a failure with %q: %s", err, c.says, &log)
			}
			if steps := len(lossesIn(t, dir("run"))); steps < 9 {
				t.Errorf("the checkpoint is at step %d", steps)
			}
		})
	}
}
