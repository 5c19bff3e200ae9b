//go:build linux

package install

import (
	"encoding/json"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
	"testing"
)

var platforms = flag.String("platforms", "", "type-check the module for these values of GOOS/GOARCH, as `make check-platforms` does")

type listedPackage struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
}

type importerFunc func(path string) (*types.Package, error)

func (f importerFunc) Import(path string) (*types.Package, error) { return f(path) }

// This checks every package and test without cgo. It leaves out the bodies of other modules' functions, and so takes
// seconds where `go vet` would compile for minutes.
func TestTheModuleCompilesOnOtherPlatforms(t *testing.T) {
	if *platforms == "" {
		t.Skip("run `make check-platforms`")
	}
	files, parsed := token.NewFileSet(), map[string]*ast.File{}
	parse := func(path string) *ast.File {
		if parsed[path] == nil {
			file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
			check(t, err)
			parsed[path] = file
		}
		return parsed[path]
	}
	for platform := range strings.FieldsSeq(*platforms) {
		system, processor, _ := strings.Cut(platform, "/")
		list := shell{checkout, []string{"GOOS=" + system, "GOARCH=" + processor, "CGO_ENABLED=0"}}.
			run(t, "go", "list", "-deps", "-test", "-json=ImportPath,Dir,GoFiles,ImportMap", "./...")
		checked := map[string]*types.Package{"unsafe": types.Unsafe}
		for decoder := json.NewDecoder(strings.NewReader(list[strings.Index(list, "{"):])); decoder.More(); {
			var p listedPackage
			check(t, decoder.Decode(&p))
			path, _, _ := strings.Cut(p.ImportPath, " ")
			if path == "unsafe" || strings.HasSuffix(path, ".test") {
				continue
			}
			var sources []*ast.File
			for _, name := range p.GoFiles {
				sources = append(sources, parse(filepath.Join(p.Dir, name)))
			}
			ours := strings.HasPrefix(path, module)
			config := types.Config{
				IgnoreFuncBodies: !ours,
				Sizes:            types.SizesFor("gc", processor),
				Error:            func(err error) { t.Errorf("%s: %v", platform, err) },
				Importer: importerFunc(func(path string) (*types.Package, error) {
					if variant, mapped := p.ImportMap[path]; mapped {
						path = variant
					}
					return checked[path], nil
				}),
			}
			checked[p.ImportPath], _ = config.Check(path, files, sources, nil)
		}
	}
}
