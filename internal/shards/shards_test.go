package shards

import (
	"path/filepath"
	"strings"
	"testing"
)

func FuzzIndexStaysInItsFolder(f *testing.F) {
	for _, file := range []string{"a.safetensors", "./sub/a", "../a", "./../a", "/a", `..\\a`, ".", ""} {
		f.Add(`{"weight_map":{"x":"` + file + `"}}`)
	}
	f.Fuzz(func(t *testing.T, text string) {
		index, _ := Read(strings.NewReader(text))
		for _, file := range index.Files() {
			if !filepath.IsLocal(file) || filepath.Clean(file) == "." {
				t.Fatalf("it accepted %q", file)
			}
		}
	})
}
