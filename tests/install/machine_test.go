//go:build linux

package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const (
	module   = "github.com/scoria-ml/scoria"
	checkout = "../.."
	archive  = "libscoria_linux_" + runtime.GOARCH + ".a"
)

// A shell runs commands in one folder, with variables added to the test's own.
type shell struct {
	dir string
	env []string
}

func (s shell) in(dir string) shell { return shell{dir, s.env} }

func (s shell) with(env ...string) shell { return shell{s.dir, slices.Concat(s.env, env)} }

func (s shell) path(name string) string { return filepath.Join(s.dir, name) }

func (s shell) try(words ...string) (string, error) {
	command := exec.Command(words[0], words[1:]...)
	command.Dir = s.dir
	command.Env = append(command.Environ(), s.env...)
	output, err := command.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func (s shell) run(t *testing.T, words ...string) string {
	t.Helper()
	output, err := s.try(words...)
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(words, " "), err, output)
	}
	return output
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// publish commits a copy of the working tree to a new repository. While the committed archive lags behind a local
// build, that build takes its place.
func publish(t *testing.T) shell {
	t.Helper()
	source := shell{dir: checkout}
	repository := shell{t.TempDir(), []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}}
	source.run(t, "bash", "-c", `git ls-files -z --cached --others --exclude-standard |
		tar --null --files-from - --ignore-failed-read -c | tar -x -C "$0"`, repository.dir)

	_, stale := source.try("grep", "-qF", source.run(t, "bash", "scripts/source-hash.sh"),
		"cgo/prebuilt_linux_"+runtime.GOARCH+".go")
	if stale != nil {
		t.Log("the committed archive is out of date: testing the one in cgo/local")
		source.run(t, "cp", "cgo/local/"+archive, repository.path("cgo"))
	}
	repository.run(t, "git", "init", "--quiet", "--initial-branch=main")
	repository.run(t, "git", "add", ".")
	repository.run(t, "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "--quiet", "-m", "Copy")
	return repository
}

// newMachine returns a shell that has Go, gcc and git alone, and an empty module cache. Scoria's address leads to the
// repository, and other modules come from this machine's cache, so nothing touches the network.
func newMachine(t *testing.T, repository shell) shell {
	t.Helper()
	bin := t.TempDir()
	for _, name := range []string{"go", "gcc", "as", "ld", "git"} {
		program, err := exec.LookPath(name)
		check(t, err)
		check(t, os.Symlink(program, filepath.Join(bin, name)))
	}
	source := shell{dir: checkout}
	source.run(t, "go", "mod", "download")
	return repository.with(
		"PATH="+bin,
		"GOBIN="+bin,
		"GOWORK=off",
		"GOMODCACHE="+t.TempDir(),
		"GOFLAGS=-modcacherw",
		"GOPROXY=file://"+source.run(t, "go", "env", "GOMODCACHE")+"/cache/download",
		"GOSUMDB=off",
		"GOPRIVATE=github.com/scoria-ml",
		"GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+repository.dir+".insteadOf",
		"GIT_CONFIG_VALUE_0=https://"+module,
	)
}

// newConsumer returns a shell in a new module that holds one program, and requires nothing yet.
func newConsumer(t *testing.T, machine shell) shell {
	t.Helper()
	consumer := machine.in(t.TempDir())
	check(t, os.CopyFS(consumer.dir, os.DirFS("testdata/consumer")))
	consumer.run(t, "go", "mod", "init", "example.invalid/consumer")
	return consumer
}
