package doccheck

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// implicit are the packages, beside the module's own, that a fragment uses without importing them.
var implicit = strings.Fields(`bufio bytes cmp context encoding/csv encoding/json errors flag fmt io iter log log/slog
	maps math math/rand/v2 net net/http os os/signal path/filepath runtime slices strconv strings sync syscall time
	gonum.org/v1/gonum/mat`)

var packageClause = regexp.MustCompile(`(?m)^package \w+$`)

// sources returns the page's Go files: one for each whole program, and one for all its fragments.
func sources(p page, packages []string) (files []string) {
	var fragments []block
	for _, b := range p.blocks {
		switch {
		case b.language != "go" || b.directive("from") != "":
		case packageClause.MatchString(b.text):
			files = append(files, fmt.Sprintf("//line %s:%d\n%s", p.path, b.line, b.text))
		default:
			fragments = append(fragments, b)
		}
	}
	if len(fragments) > 0 {
		files = append(files, withImports(joinFragments(p.path, fragments), packages))
	}
	return files
}

func TestSnippetsCompile(t *testing.T) {
	packages, positions := slices.Concat(implicit, publicPackages(t)), token.NewFileSet()
	var files []*ast.File
	var imported []string
	for _, p := range manual(t) {
		for _, source := range sources(p, packages) {
			file, err := parser.ParseFile(positions, "", source, parser.SkipObjectResolution)
			if err != nil {
				t.Error(err)
				continue
			}
			files = append(files, file)
			for _, spec := range file.Imports {
				imported = append(imported, strings.Trim(spec.Path.Value, `"`))
			}
		}
	}
	imports := compile(t, positions, imported)
	unused := regexp.MustCompile(`(declared|imported( as \w+)?) and not used`)
	for _, file := range files {
		config := types.Config{Importer: imports, Error: func(err error) {
			if file.Name.Name != "page" || !unused.MatchString(err.Error()) {
				t.Error(err)
			}
		}}
		_, _ = config.Check("page", positions, []*ast.File{file}, nil) // Error has had every error
	}
}

func TestProgramsPrintWhatThePageShows(t *testing.T) {
	t.Setenv("SCORIA_DEVICE", "cpu")
	for _, p := range manual(t) {
		for i, b := range p.blocks[:max(len(p.blocks)-1, 0)] {
			shown := p.blocks[i+1]
			if b.language != "go" || !packageClause.MatchString(b.text) || shown.language != "text" ||
				strings.TrimSpace(shown.lead) != "" {
				continue
			}
			path := filepath.Join(t.TempDir(), "main.go")
			if err := os.WriteFile(path, []byte(b.text), 0o600); err != nil {
				t.Fatal(err)
			}
			if got := goCommand(t, "run", path); got != shown.text {
				t.Errorf("%s:%d: the program printed\n%s", p.path, shown.line, got)
			}
		}
	}
}

func TestExcerptsMatchTheirFiles(t *testing.T) {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	for _, p := range manual(t) {
		for _, b := range p.blocks {
			if path := b.directive("from"); path != "" && !strings.Contains(squeeze(read(t, path)), squeeze(b.text)) {
				t.Errorf("%s:%d: the block is not part of %s", p.path, b.line, path)
			}
		}
	}
}
