package system

import (
	"math/bits"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

func TestRenameWaitsForAReader(t *testing.T) {
	from, to := filepath.Join(t.TempDir(), "new"), filepath.Join(t.TempDir(), "old")
	reader, err := os.Create(to)
	if err != nil || os.WriteFile(from, []byte("new"), 0o600) != nil {
		t.Fatal("cannot make the files:", err)
	}
	closed := make(chan error)
	time.AfterFunc(20*time.Millisecond, func() { closed <- reader.Close() })
	err = Rename(from, to)
	<-closed
	if got, _ := os.ReadFile(to); err != nil || string(got) != "new" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestOnlyAnEndedProcessHasEnded(t *testing.T) {
	child := exec.Command(os.Args[0], "-test.run=^$")
	if err := child.Run(); err != nil {
		t.Fatal(err)
	}
	if own, childs := HasEnded(os.Getpid()), HasEnded(child.Process.Pid); own || !childs {
		t.Errorf("this process: %v; its ended child: %v", own, childs)
	}
}

func TestTheMachineIsDescribed(t *testing.T) {
	if bytes := TotalMemory(); bytes < 1<<28 || bytes > 1<<50 {
		t.Errorf("%d bytes of memory", bytes)
	}
	cpus := 0
	for _, word := range AllowedCPUs() {
		cpus += bits.OnesCount64(word)
	}
	if cpus != 0 && cpus != runtime.NumCPU() {
		t.Errorf("%d CPUs are allowed, and Go counts %d", cpus, runtime.NumCPU())
	}
}
