package doccheck

import (
	"flag"
	"fmt"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const listing = "docs/api.txt"

// The names of parameters and results may change, so they are left out.
var (
	parameterName = regexp.MustCompile(`(\(|, )[a-z_]\w* ([.*[\w])`)
	loneResult    = regexp.MustCompile(`\) \(([^(),]+)\)`)
)

var update = flag.Bool("update", false, "rewrite "+listing)

// lister writes a line for each thing about a package that a program can depend on.
type lister struct {
	of    *types.Package
	lines []string
}

func (l *lister) add(format string, args ...any) {
	l.lines = append(l.lines, strings.TrimPrefix(l.of.Path(), module)+": "+fmt.Sprintf(format, args...))
}

func (l *lister) name(t types.Type) string {
	text := types.TypeString(t, func(p *types.Package) string {
		if p == l.of {
			return ""
		}
		return strings.TrimPrefix(p.Path(), module)
	})
	return loneResult.ReplaceAllString(parameterName.ReplaceAllString(text, "$1$2"), ") $1")
}

func (l *lister) typeParameters(list *types.TypeParamList) string {
	var parameters []string
	for parameter := range list.TypeParams() {
		parameters = append(parameters, l.name(parameter)+" "+l.name(parameter.Constraint()))
	}
	if parameters == nil {
		return ""
	}
	return "[" + strings.Join(parameters, ", ") + "]"
}

func (l *lister) signature(s *types.Signature) string {
	bare := types.NewSignatureType(nil, nil, nil, s.Params(), s.Results(), s.Variadic())
	return l.typeParameters(s.TypeParams()) + strings.TrimPrefix(l.name(bare), "func")
}

func (l *lister) object(object types.Object) {
	switch o := object.(type) {
	case *types.Const:
		l.add("const %s %s = %s", o.Name(), l.name(o.Type()), o.Val().ExactString())
	case *types.Var:
		l.add("var %s %s", o.Name(), l.name(o.Type()))
	case *types.Func:
		l.add("func %s%s", o.Name(), l.signature(o.Signature()))
	case *types.TypeName:
		if o.IsAlias() {
			l.add("type %s = %s", o.Name(), l.name(types.Unalias(o.Type())))
		} else {
			l.namedType(o.Name(), o.Type().(*types.Named))
		}
	}
}

func (l *lister) namedType(name string, named *types.Named) {
	head := name + l.typeParameters(named.TypeParams())
	switch u := named.Underlying().(type) {
	case *types.Struct:
		l.add("type %s struct", head)
		for field := range u.Fields() {
			if field.Exported() {
				l.add("field %s.%s %s", name, field.Name(), l.name(field.Type()))
			}
		}
	case *types.Signature:
		if strings.HasSuffix(name, "Option") { // its argument is private
			l.add("type %s func", head)
		} else {
			l.add("type %s func%s", head, l.signature(u))
		}
	default: // an interface stays on one line, since a new method would break those who implement it
		l.add("type %s %s", head, l.name(u))
	}
	for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		if f := method.Obj().(*types.Func); f.Exported() {
			receiver := "*" + name
			if types.NewMethodSet(named).Lookup(l.of, f.Name()) != nil {
				receiver = name
			}
			l.add("func (%s) %s%s", receiver, f.Name(), l.signature(f.Signature()))
		}
	}
}

func exported(t *testing.T) (lines []string) {
	packages := publicPackages(t)
	imports := compile(t, token.NewFileSet(), packages)
	for _, path := range packages {
		p, err := imports.Import(path)
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		l := lister{of: p}
		for _, name := range p.Scope().Names() {
			if token.IsExported(name) {
				l.object(p.Scope().Lookup(name))
			}
		}
		lines = append(lines, l.lines...)
	}
	slices.Sort(lines)
	return lines
}

func TestReleasedAPIHolds(t *testing.T) {
	lines := exported(t)
	for _, line := range lines {
		if strings.Contains(line, "internal/") {
			t.Errorf("an internal type shows in %s", line)
		}
	}
	if *update {
		if err := os.WriteFile(filepath.Join(root, listing), []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for line := range strings.Lines(read(t, listing)) {
		if _, found := slices.BinarySearch(lines, strings.TrimSpace(line)); !found {
			t.Errorf("released, so keep it, or drop it from %s with any upgrade step in CHANGELOG.md: %s", listing, line)
		}
	}
}
