package safety

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime/metrics"
	"testing"
)

const childVariable = "SCORIA_TEST_CHILD"

// children run in a process of their own, which has imported every public package and done nothing else.
var children = map[string]func() error{"threads": checkThreads}

func TestMain(m *testing.M) {
	if child := children[os.Getenv(childVariable)]; child == nil {
		m.Run()
	} else if err := child(); err != nil {
		fmt.Println(err)
	}
}

// expectSilentChild fails if the child prints anything at all.
func expectSilentChild(t *testing.T, name string, environment ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	child := exec.CommandContext(ctx, must(os.Executable()))
	child.Env = append(append(os.Environ(), childVariable+"="+name), environment...)
	if output, err := child.CombinedOutput(); err != nil || len(output) > 0 {
		t.Errorf("the child ended with %v, and printed:\n%s", err, output)
	}
}

func goThreads() int {
	sample := []metrics.Sample{{Name: "/sched/threads/total:threads"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}
