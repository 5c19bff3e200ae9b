package doccheck

import (
	"errors"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/system/systemtest"
)

const module = "github.com/scoria-ml/scoria/"

func goCommand(t *testing.T, args ...string) string {
	systemtest.NeedGo(t)
	t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir, command.Stderr = root, &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", args[0], err, &stderr)
	}
	return string(out)
}

func publicPackages(t *testing.T) []string {
	all := strings.Fields(goCommand(t, "list", "-e", "-find", "./oa/...", "./tenzr/...", "./mila/..."))
	return slices.DeleteFunc(all, func(path string) bool { return strings.Contains(path, "/internal/") })
}

// compile builds the packages in one go command, and returns the way to their types.
func compile(t *testing.T, positions *token.FileSet, packages []string) types.Importer {
	compiled := map[string]string{}
	for line := range strings.Lines(goCommand(t, append([]string{"list", "-e", "-export", "-f", "{{.ImportPath}}\t{{.Export}}"}, packages...)...)) {
		path, export, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		compiled[path] = export
	}
	return importer.ForCompiler(positions, "gc", func(path string) (io.ReadCloser, error) {
		if compiled[path] == "" {
			return nil, errors.New("it does not build")
		}
		return os.Open(compiled[path])
	})
}
