package main

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// With this variable set, the test binary is the scoria command.
const actAsCommand = "SCORIA_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(actAsCommand) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func scoriaProcess(args ...string) *exec.Cmd {
	process := exec.Command(os.Args[0], args...)
	process.Env = append(os.Environ(), actAsCommand+"=1", "SCORIA_DEVICE=cpu")
	return process
}

// outcome is what a process printed, and its exit status.
type outcome struct {
	stdout, stderr string
	status         int
}

func runScoria(t *testing.T, args ...string) outcome {
	t.Helper()
	return finished(t, scoriaProcess(args...))
}

func finished(t *testing.T, process *exec.Cmd) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	process.Stdout, process.Stderr = &stdout, &stderr
	if err := process.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), process.ProcessState.ExitCode()}
}

func expectSuccess(t *testing.T, args ...string) outcome {
	t.Helper()
	o := runScoria(t, args...)
	if o.status != 0 {
		t.Fatalf("scoria %q: %+v", args, o)
	}
	return o
}

// expectRefusal checks that the command fails, and prints nothing but one line that has the cause.
func expectRefusal(t *testing.T, cause string, args ...string) {
	t.Helper()
	o := runScoria(t, args...)
	if o.status != 1 || o.stdout != "" || strings.Count(o.stderr, "\n") != 1 || !strings.Contains(o.stderr, cause) {
		t.Errorf("scoria %q: got %+v, want one line with %q", args, o, cause)
	}
}

func TestDevicesSaysWhatAutoPicks(t *testing.T) {
	if got := expectSuccess(t, "devices").stdout; !strings.Contains(got, "\ncpu ") || !strings.Contains(got, `"auto" picks `) {
		t.Error(got)
	}
}

func TestAnUnknownCommandIsRefused(t *testing.T) {
	expectRefusal(t, `unknown command "trian"`, "trian")
}
