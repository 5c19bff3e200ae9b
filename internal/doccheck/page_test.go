package doccheck

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const root = "../.."

// page is a Markdown file, cut at its fences.
type page struct {
	path   string // from the root
	prose  string // all that is outside the fences
	blocks []block
}

// block is a fenced block.
type block struct {
	language, text string
	line           int    // of the text's first line
	lead           string // the prose since the previous block
}

// directive returns the words of the comment <!-- name words --> just above the block.
func (b block) directive(name string) string {
	if match := regexp.MustCompile(`<!-- ` + name + ` (.*) -->\s*$`).FindStringSubmatch(b.lead); match != nil {
		return match[1]
	}
	return ""
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(root, path))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func readPage(t *testing.T, path string) page {
	t.Helper()
	p := page{path: path}
	var open *block
	var lead string
	for i, line := range strings.SplitAfter(read(t, path), "\n") {
		language, fence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case fence && open == nil:
			open, lead = &block{language: language, line: i + 2, lead: lead}, ""
		case fence:
			p.blocks, open = append(p.blocks, *open), nil
		case open != nil:
			open.text += line
		default:
			lead += line
			p.prose += line
		}
	}
	if open != nil {
		t.Fatalf("%s:%d: the block is never closed", path, open.line-1)
	}
	return p
}

func manual(t *testing.T) []page {
	t.Helper()
	paths, err := filepath.Glob(root + "/docs/*.md")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no pages: %v", err)
	}
	pages := []page{readPage(t, "README.md"), readPage(t, "CHANGELOG.md")}
	for _, path := range paths {
		pages = append(pages, readPage(t, "docs/"+filepath.Base(path)))
	}
	return pages
}
