package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/scoria-ml/scoria/cmd/internal/train"
	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/system/systemtest"
)

// expectCheckpoint checks that the folder holds that checkpoint, its plot and nothing else.
func expectCheckpoint(t *testing.T, dir string, want train.Manifest) {
	t.Helper()
	if got, files := enginetest.Must(train.Open(dir)).Manifest, enginetest.Must(os.ReadDir(dir)); got != want || len(files) != 3 {
		t.Errorf("%s has %v with %+v, want %+v", dir, files, got, want)
	}
}

func finishedRun(t *testing.T, more ...string) (text, dir string, saved train.Manifest) {
	text, dir = fileWith(t, "text", strings.Repeat("so it goes, and so on. ", 20)), t.TempDir()
	expectSuccess(t, tinyTraining(text, append(more, "--out", dir)...)...)
	return text, dir, enginetest.Must(train.Open(dir)).Manifest
}

// running starts a process. It returns a function that reads the log up to a line with a prefix, and reports whether it came.
func running(t *testing.T, process *exec.Cmd) (await func(prefix string) bool) {
	log := bufio.NewScanner(enginetest.Must(process.StderrPipe()))
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = process.Process.Kill(), process.Wait() }) // it may have ended
	return func(prefix string) bool {
		for log.Scan() {
			if strings.HasPrefix(log.Text(), prefix) {
				return true
			}
		}
		return false
	}
}

func TestNothingReplacesAnotherRun(t *testing.T) {
	text, dir, saved := finishedRun(t)
	_, other, _ := finishedRun(t, "--seed", "2")
	expectRefusal(t, "--resume", tinyTraining(text, "--out", dir)...)
	expectRefusal(t, "another run's checkpoint", "train", "--resume", other, "--out", dir)
	for _, file := range enginetest.Must(os.ReadDir(dir)) {
		expectRefusal(t, "--profile would replace", tinyTraining(text, "--profile", filepath.Join(dir, file.Name()))...)
	}
	expectCheckpoint(t, dir, saved)

	fresh := filepath.Join(t.TempDir(), "new")
	expectRefusal(t, "--profile would replace", tinyTraining(text, "--out", fresh, "--profile", fresh+"/checkpoint.json")...)
	expectRefusal(t, "is not a trace", tinyTraining(text, "--profile", fileWith(t, "model.safetensors", "weights"))...)
	trace := fileWith(t, "trace.json", "")
	for _, steps := range []string{"13", "14"} {
		expectSuccess(t, "train", "--resume", dir, "--out", dir+"/.", "--steps", steps, "--profile", trace)
	}
}

func TestTheGoodCheckpointOutlivesADivergence(t *testing.T) {
	text, dir, saved := finishedRun(t, "--steps", "60", "--rate", "0.03")
	for _, flags := range []string{
		"--steps 61 --rate 1e9", "--steps 62 --rate 1e9", "--steps 61 --rate 30", "--steps 70 --rate 30 --save-every 1", "--steps 9999 --rate 30",
	} {
		o := runScoria(t, append([]string{"train", "--resume", dir}, strings.Fields(flags)...)...)
		if o.status != 1 || o.stdout != "" || !strings.Contains(o.stderr, "diverged") || !strings.Contains(o.stderr, "step 60 is kept") {
			t.Errorf("%s: %+v", flags, o)
		}
		expectCheckpoint(t, dir, saved)
	}
	expectSuccess(t, "train", "--resume", dir, "--steps", "70", "--rate", "0.001")
	if got := enginetest.Must(train.Open(dir)); got.Step != 70 || got.Config.Rate != 0.001 {
		t.Errorf("it resumed to %+v", got.Manifest)
	}

	fresh := t.TempDir()
	o := runScoria(t, tinyTraining(text, "--out", fresh, "--steps", "2", "--rate", "1e9")...)
	if o.status != 1 || !strings.Contains(o.stderr, "diverged") || len(enginetest.Must(os.ReadDir(fresh))) > 0 {
		t.Errorf("a new run: %+v", o)
	}
}

func TestAHangUpSavesUnlessItIsIgnored(t *testing.T) {
	systemtest.NeedSignals(t)
	for _, ignored := range []bool{false, true} {
		dir := t.TempDir()
		process := scoriaProcess(tinyTraining(trainingText(t), "--steps", "100000000", "--out", dir)...)
		if ignored {
			process.Path, process.Args = enginetest.Must(exec.LookPath("nohup")), append([]string{"nohup"}, process.Args...)
		}
		await := running(t, process)
		if !await("step 10/") || process.Process.Signal(syscall.SIGHUP) != nil {
			t.Fatal("it did not start")
		}
		if ignored && (!await("step 1000/") || process.Process.Signal(syscall.SIGTERM) != nil) {
			t.Fatal("it ended under nohup")
		}
		if !await("scoria: interrupted") || enginetest.Must(train.Open(dir)).Step < 10 {
			t.Errorf("ignored %v: it did not save", ignored)
		}
	}
}

func TestOneRunAtATimeAndNothingLeftByAKill(t *testing.T) {
	text, dir := fileWith(t, "text", strings.Repeat("on and on ", 20)), t.TempDir()
	process := scoriaProcess(tinyTraining(text, "--steps", "100000000", "--out", dir, "--save-interval", "1ns")...)
	if !running(t, process)("step 10/") {
		t.Fatal("it did not start")
	}
	expectRefusal(t, "another run is training", tinyTraining(text, "--out", dir)...)
	expectRefusal(t, "another run is training", "train", "--resume", dir)
	_, _ = process.Process.Kill(), process.Wait() // the next run shows whether it has ended
	expectSuccess(t, "train", "--resume", dir, "--steps", strconv.Itoa(enginetest.Must(train.Open(dir)).Step+1))
	expectCheckpoint(t, dir, enginetest.Must(train.Open(dir)).Manifest)
}
