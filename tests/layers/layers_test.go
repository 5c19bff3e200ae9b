// Package layers checks which parts of Scoria depend on which.
package layers

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/scoria-ml/scoria/internal/system/systemtest"
)

const module = "github.com/scoria-ml/scoria"

// below lists the folders of native/ that each one stands on. It may include these, and whatever they may.
var below = map[string][]string{
	"include":  nil,
	"base":     nil,
	"os":       {"base"},
	"kernel":   {"os"},
	"cpu":      {"kernel"},
	"vulkan":   {"kernel"},
	"runtime":  {"kernel"},
	"ops":      {"runtime", "include"},
	"autograd": {"ops"},
	"capi":     {"autograd", "cpu", "vulkan"},
	"tests":    {"capi"},
}

// libraries gives the one layer that may include each third-party library.
var libraries = map[string]string{"<hwy": "cpu", "<vulkan": "vulkan", "<gtest": "tests"}

var directive = regexp.MustCompile(`(?m)^\s*#\s*include\s*([<"])([^>"]+)`)

func reaches(layer, other string) bool {
	return layer == other || slices.ContainsFunc(below[layer], func(next string) bool { return reaches(next, other) })
}

func mayInclude(layer, quote, header string) bool {
	folder, _, nested := strings.Cut(path.Clean(header), "/")
	if owner, known := libraries[quote+folder]; known {
		return layer == owner || layer == "tests"
	}
	if _, isLayer := below[folder]; nested && (isLayer || folder == "..") {
		return reaches(layer, folder)
	}
	return true
}

// wrongIncludes returns a line for each breach of the layers' order.
func wrongIncludes(t *testing.T, native fs.FS) (wrong []string) {
	t.Helper()
	err := fs.WalkDir(native, ".", func(name string, _ fs.DirEntry, err error) error {
		if extension := path.Ext(name); err != nil || extension != ".cc" && extension != ".h" {
			return err
		}
		layer, _, _ := strings.Cut(name, "/")
		if _, known := below[layer]; !known {
			wrong = append(wrong, name+" is in no layer")
		}
		source, err := fs.ReadFile(native, name)
		for _, match := range directive.FindAllStringSubmatch(string(source), -1) {
			if !mayInclude(layer, match[1], match[2]) {
				wrong = append(wrong, name+" may not include "+match[2])
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return wrong
}

func TestNativeLayersIncludeOnlyLowerOnes(t *testing.T) {
	for _, line := range wrongIncludes(t, os.DirFS("../../native")) {
		t.Error("native/" + line)
	}
}

func TestWrongIncludesAreFound(t *testing.T) {
	for name, source := range map[string]string{
		"base/upward.h":     `#include "kernel/kernel.h"`,
		"cpu/sideways.cc":   `#include "vulkan/backend.h"`,
		"cpu/tensor.cc":     `#  include <runtime/tensor.h>`,
		"runtime/named.cc":  `#include "cpu/backend.h"`,
		"ops/relative.cc":   `#include "../capi/call.h"`,
		"ops/library.cc":    `#include <hwy/highway.h>`,
		"unlisted/empty.cc": ``,
	} {
		if wrong := wrongIncludes(t, fstest.MapFS{name: {Data: []byte(source)}}); len(wrong) != 1 {
			t.Errorf("%s with %s: found %q", name, source, wrong)
		}
	}
}

func TestFrontEndsPullInNoHeavyDependency(t *testing.T) {
	systemtest.NeedGo(t)
	// Third-party modules are refused unless listed, which keeps out every command-line and metrics library.
	allowed := []string{module, "github.com/petermattis/goid", "golang.org/x/sys"}
	refused := []string{"flag", "expvar", "net/http", module + "/oa/tokenizer", module + "/oa/serve", module + "/tenzr/mpi"}

	list := exec.Command("go", "list", "-deps", "-f", "{{.ImportPath}} {{with .Module}}{{.Path}}{{end}}",
		module+"/oa", module+"/tenzr/plax", module+"/mila")
	list.Stderr = os.Stderr
	output, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(output)) {
		name, from, _ := strings.Cut(strings.TrimSpace(line), " ")
		within := func(root string) bool { return strings.HasPrefix(name+"/", root+"/") }
		if from != "" && !slices.Contains(allowed, from) || slices.ContainsFunc(refused, within) {
			t.Errorf("oa, plax or mila depends on %s", name)
		}
	}
}
