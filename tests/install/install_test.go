//go:build linux

package install

import (
	"debug/elf"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var consumers = flag.Bool("consumers", false, "build programs outside the checkout, as `make test-install` does")

// trains builds and runs the consumer, whose data lie on the plane 2a - b.
func trains(t *testing.T, consumer shell) {
	t.Helper()
	consumer.run(t, "go", "build", "-o", "program")
	if output := consumer.run(t, "./program"); output != "weights [2.0 -1.0]" {
		t.Errorf("the consumer printed %q", output)
	}

	program, err := elf.Open(consumer.path("program"))
	check(t, err)
	defer program.Close()
	libraries, err := program.ImportedLibraries()
	check(t, err)
	for _, library := range libraries {
		if strings.Contains(library, "c++") || strings.Contains(library, "vulkan") || strings.Contains(library, "hwy") {
			t.Errorf("the consumer needs %s to start", library)
		}
	}
}

// fails checks that a command fails, and that its output holds the advice and no other error.
func fails(t *testing.T, s shell, advice string, words ...string) {
	t.Helper()
	output, err := s.try(words...)
	if err == nil || !strings.Contains(output, advice) {
		t.Fatalf("%s: got %v, want a failure that says %q\n%s", strings.Join(words, " "), err, advice, output)
	}
	for line := range strings.Lines(output) {
		// The compilers add lines that give the place.
		isPlace := strings.HasPrefix(line, "# ") || strings.HasPrefix(line, "In file") || strings.Contains(line, "^~")
		if !isPlace && !strings.Contains(line, advice) {
			t.Errorf("%s also printed: %s", strings.Join(words, " "), line)
		}
	}
}

func TestGoModHasNoDirectiveThatGoInstallRefuses(t *testing.T) {
	parsed := shell{dir: checkout}.run(t, "go", "mod", "edit", "-print")
	for line := range strings.Lines(parsed) {
		if strings.HasPrefix(line, "replace") || strings.HasPrefix(line, "exclude") {
			t.Errorf("go.mod has %s", line)
		}
	}
}

func TestAPlatformWithoutAnArchiveGetsOneMessage(t *testing.T) {
	// An empty header lets a case give glibc a version.
	s := shell{dir: t.TempDir()}
	check(t, os.WriteFile(s.path("stdlib.h"), nil, 0o644))
	shell{dir: checkout}.run(t, "cp", "cgo/link.h", s.dir)
	for name, c := range map[string]struct{ flags, advice string }{
		"32 bits":    {"-U__SIZEOF_POINTER__", "needs a 64-bit little-endian processor"},
		"glibc 2.27": {"-D__GLIBC__=2 -D__GLIBC_MINOR__=27", "-tags scoria_source"},
	} {
		t.Run(name, func(t *testing.T) {
			fails(t, s, c.advice, strings.Fields("gcc -fsyntax-only -nostdinc -I. "+c.flags+" link.h")...)
		})
	}
}

func TestAStaticProgramRunsOnTheCPU(t *testing.T) {
	program := filepath.Join(t.TempDir(), "static")
	shell{}.run(t, "go", "build", "-tags", "netgo,osusergo", "-ldflags", "-extldflags -static", "-o", program, "./testdata/static")
	output := shell{}.run(t, program)
	if !strings.HasPrefix(output, "cpu 512 <nil>\n") || !strings.Contains(output, "\ntrue ") ||
		strings.Count(output, "linked statically") != 2 {
		t.Errorf("it printed:\n%s", output)
	}
}

func TestConsumers(t *testing.T) {
	if !*consumers {
		t.Skip("run `make test-install`")
	}
	repository := publish(t)
	machine := newMachine(t, repository)

	// Go packs the repository into a module's zip here, and refuses one whose size or file names break its rules.
	fetched := newConsumer(t, machine)
	fetched.run(t, "go", "get", module+"/oa/optim@main")
	vendored := machine.in(t.TempDir())
	check(t, os.CopyFS(vendored.dir, os.DirFS(fetched.dir)))

	for name, test := range map[string]func(t *testing.T){
		"git URL":     func(t *testing.T) { trains(t, fetched) },
		"without cgo": func(t *testing.T) { testWithoutCgo(t, fetched.with("CGO_ENABLED=0")) },
		"vendor":      func(t *testing.T) { testVendor(t, vendored) },
		"tarball":     func(t *testing.T) { testTarball(t, repository, machine) },
		"go install":  func(t *testing.T) { testCommand(t, machine.in(t.TempDir())) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func testWithoutCgo(t *testing.T, consumer shell) {
	consumer.run(t, "go", "build", "-o", "pure")
	fails(t, consumer, "build it again with CGO_ENABLED=1", "./pure")
}

func testCommand(t *testing.T, machine shell) {
	machine.run(t, "go", "install", module+"/cmd/scoria@main")
	scoria := filepath.Join(machine.run(t, "go", "env", "GOBIN"), "scoria")
	if output := machine.run(t, scoria, "train", "--device", "cpu", "--steps", "3", "--json"); !strings.Contains(output, `"val_loss"`) {
		t.Errorf("scoria train printed %s", output)
	}
}

func testTarball(t *testing.T, repository, machine shell) {
	repository.run(t, "make", "dist")
	consumer := newConsumer(t, machine)
	repository.run(t, "bash", "-c", `tar -xzf dist/scoria-*.tar.gz -C "$0"`, consumer.dir)
	consumer.run(t, "go", "mod", "edit", "-replace", module+"=./scoria")
	consumer.with("GOPRIVATE=").run(t, "go", "mod", "tidy")
	trains(t, consumer)
}

// testVendor goes on to damage the vendored copy, which is its own.
func testVendor(t *testing.T, consumer shell) {
	consumer.run(t, "go", "mod", "vendor")
	consumer = consumer.with("GOMODCACHE="+t.TempDir(), "GOPROXY=off")
	cgo := filepath.Join("vendor", module, "cgo")

	check(t, os.WriteFile(consumer.path(".gitignore"), []byte("*.a\n"), 0o644))
	consumer.run(t, "git", "init", "--quiet")
	kept := consumer.run(t, "git", "ls-files", "--others", "--exclude-standard", cgo)
	for _, name := range []string{archive, "THIRD_PARTY_NOTICES.txt"} {
		if !strings.Contains(kept, name) {
			t.Errorf("a commit of the vendor folder would lack %s", name)
		}
	}

	committed, installed := consumer.path(filepath.Join(cgo, archive)), filepath.Join(t.TempDir(), "libscoria.a")
	check(t, os.Rename(committed, installed))
	fails(t, consumer, "is missing. Run 'go mod vendor' again", "go", "build")
	check(t, os.Link(installed, committed))
	trains(t, consumer)

	// A library that was built from source stays behind, while the Go code gains an op and calls one more function.
	check(t, os.Remove(committed))
	for name, addition := range map[string]string{
		"../native/include/scoria_ops.h": "#define SCORIA_LATER_OPS(X) X(Later)\n",
		"../native/include/scoria.h":     "SCORIA_API int scoria_later(void);\n",
		"later.go":                       "package cgo\n// #include \"scoria.h\"\nimport \"C\"\nfunc Later() { C.scoria_later() }\n",
	} {
		path := consumer.path(filepath.Join(cgo, name))
		text, _ := os.ReadFile(path)
		check(t, os.WriteFile(path, append(text, addition...), 0o644))
	}
	consumer.with("LIBRARY_PATH="+filepath.Dir(installed)).run(t, "go", "build", "-tags", "scoria_source", "-o", "program")
	fails(t, consumer, "was built from another version", "./program")
}
