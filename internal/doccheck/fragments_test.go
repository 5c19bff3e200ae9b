package doccheck

import (
	"fmt"
	"regexp"
	"strings"
)

// declaration matches the first line of a function, a method or a type.
var declaration = regexp.MustCompile(`^(type \w|func (\([^)]*\) )?\w+[\[(])`)

// joinFragments makes one Go file, but for its imports, of a page's fragments. Each opens a scope inside the previous
// one's, and its declarations move to the top level. Errors keep their positions in the page.
func joinFragments(path string, fragments []block) string {
	var top, body strings.Builder
	body.WriteString("func _(ctx context.Context, e, engine *oa.Engine, err error) error {\n")
	for _, b := range fragments {
		fmt.Fprintf(&body, "//line %s:%d\n{ var (%s); {\n", path, b.line-2, b.directive("given"))
		declaring := false
		for i, line := range strings.Split(b.text, "\n") {
			if strings.TrimSpace(line) == "..." {
				continue
			}
			out := &body
			if declaring = declaring || declaration.MatchString(line); declaring {
				out = &top
				code, _, _ := strings.Cut(line, " //")
				declaring = code == "" || code[0] == '\t' || strings.ContainsAny(code[len(code)-1:], "{(,")
			}
			fmt.Fprintf(out, "//line %s:%d\n%s\n", path, b.line+i, line)
		}
	}
	return top.String() + body.String() + strings.Repeat("}}", len(fragments)) + "\nreturn nil\n}\n"
}

// withImports makes a whole file of the source, with each of the packages that it seems to name.
func withImports(source string, packages []string) string {
	header := "package page\n"
	for _, path := range packages {
		name := strings.TrimSuffix(path, "/v2")
		name = name[strings.LastIndex(name, "/")+1:]
		if regexp.MustCompile(`\b` + name + `\.[A-Z]`).MatchString(source) {
			header += fmt.Sprintf("import %q\n", path)
		}
	}
	return header + source
}
