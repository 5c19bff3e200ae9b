package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa/models"
)

const tiny = "../../oa/models/testdata/"

func TestPassagesAreReadHoweverTheyWereSaved(t *testing.T) {
	got := enginetest.Must(readPassages(fstest.MapFS{
		"a.txt": {Data: []byte("\ufeffthe\r\nrock\r\n\r\ngas\r\n")}, "b/c.MD": {Data: []byte("\xff\xfe\xe9\x00")}, "d.png": {Data: []byte("\xff")},
	}))
	if want := []passage{{"a.txt", "the rock"}, {"a.txt", "gas"}, {"b/c.MD", "é"}}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAPassageIsNearestToItself(t *testing.T) {
	encoder := enginetest.Must(models.LoadEncoder(t.Context(), enginetest.Open(t, "cpu"), tiny+"text/modernbert"))
	defer encoder.Close()
	passages := enginetest.Must(readPassages(os.DirFS("notes")))
	if near := enginetest.Must(retrieve(t.Context(), encoder, passages, passages[3].text)); near[0] != passages[3] {
		t.Errorf("got %v", near[0])
	}
}

func TestItNamesItsSourcesAndAnswers(t *testing.T) {
	decoder, notes := t.TempDir(), t.TempDir()
	enginetest.Must(0, os.CopyFS(decoder, os.DirFS(tiny+"llama")))
	enginetest.Must(0, os.WriteFile(filepath.Join(decoder, "chat_template.jinja"), []byte("{% for m in messages %}{{ m.content }}\n{% endfor %}"), 0o600))
	enginetest.Must(0, os.WriteFile(filepath.Join(notes, "a.txt"), []byte("the rock\n\ngas\n\nlava"), 0o600))
	var out strings.Builder
	err := run(t.Context(), enginetest.Open(t, "cpu"), modelNames{tiny + "bert", tiny + "text/bert-reranker", decoder}, notes, "gas", &out)
	if lines := strings.SplitN(out.String(), "\n", quoted+1); err != nil || len(lines) <= quoted || !strings.HasSuffix(lines[quoted-1], " a.txt") || len(lines[quoted]) < 2 {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
