package tests

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// isOp reports whether a declaration computes or overwrites a matrix from others.
func isOp(f *ast.FuncDecl) bool {
	notOps := []string{"Chain", "Read", "WithData", "Keep", "GradMatrix", "MutGradMatrix", "AccumulateGrad", "Quantize",
		"CheckGradient"}
	if !f.Name.IsExported() || slices.Contains(notOps, f.Name.Name) {
		return false
	}
	hasMatrix := func(fields *ast.FieldList) bool {
		return fields != nil && slices.ContainsFunc(fields.List, func(field *ast.Field) bool {
			return strings.TrimPrefix(types.ExprString(field.Type), "[]") == "*Matrix"
		})
	}
	if f.Recv == nil {
		return hasMatrix(f.Type.Params)
	}
	return hasMatrix(f.Recv) &&
		(hasMatrix(f.Type.Params) || hasMatrix(f.Type.Results) || strings.HasSuffix(f.Name.Name, "InPlace"))
}

func TestEveryOpHasARow(t *testing.T) {
	covered := map[string]bool{}
	for _, r := range table() {
		op, _, _ := strings.Cut(r.name, "/")
		covered[op] = true
	}
	found := 0
	for _, path := range must(filepath.Glob("../oa/*.go")) {
		for _, declaration := range must(parser.ParseFile(token.NewFileSet(), path, nil, 0)).Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok && isOp(f) {
				if found++; !covered[f.Name.Name] {
					t.Errorf("%s in %s has no row", f.Name.Name, path)
				}
			}
		}
	}
	if found < len(covered) {
		t.Errorf("found only %d ops in the source, for rows of %d", found, len(covered))
	}
}
