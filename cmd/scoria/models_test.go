package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"golang.org/x/text/encoding/unicode"
)

const (
	tinyEncoder = "../../oa/models/testdata/bert"
	tinyDecoder = "../../oa/models/testdata/llama"
)

type record struct {
	Line, Tokens int
	Truncated    bool
	Embedding    []float32
}

func embedFile(t *testing.T, content string) (records []record, _ outcome) {
	t.Helper()
	o := runScoria(t, "embed", "--model", tinyEncoder, fileWith(t, "lines.txt", content))
	for line := range strings.Lines(o.stdout) {
		var r record
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatal(err)
		}
		records = append(records, r)
	}
	return records, o
}

func TestEmbedReadsTextHoweverItWasSaved(t *testing.T) {
	const clean = "the rock\ncafé lava\ngas\n"
	want, _ := embedFile(t, clean)
	if len(want) != 3 || want[0].Tokens != 4 || len(want[0].Embedding) != 80 {
		t.Fatalf("got %+v", want)
	}
	for name, content := range map[string]string{
		"BOM":              "\ufeff" + clean,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":           enginetest.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"blank lines":      "\n" + strings.ReplaceAll(clean, "\n", "\n \n"),
		"no final newline": strings.TrimSpace(clean),
	} {
		got, o := embedFile(t, content)
		if o.stderr != "" || !slices.EqualFunc(got, want, func(a, b record) bool { return slices.Equal(a.Embedding, b.Embedding) }) {
			t.Errorf("%s: %+v", name, o)
		}
	}
}

func TestEmbedNumbersLinesAcrossGroupsAndWarnsOfTruncation(t *testing.T) {
	records, o := embedFile(t, strings.Repeat("gas\n", groupLines+1)+"\n"+strings.Repeat("lava ", 40))
	last := records[len(records)-1]
	if len(records) != groupLines+2 || last.Line != groupLines+3 || last.Tokens != 24 || !last.Truncated || records[0].Truncated {
		t.Errorf("%d records, the last %+v", len(records), last)
	}
	if want := fmt.Sprintf("line %d has 42 tokens", last.Line); o.status != 0 || !strings.Contains(o.stderr, want) {
		t.Errorf("status %d, warning %q", o.status, o.stderr)
	}
}

func TestEmbedKeepsTheLinesBeforeABadOne(t *testing.T) {
	if records, o := embedFile(t, "gas\ncaf\xe9\n"); len(records) != 1 || o.status != 1 || !strings.Contains(o.stderr, "line 2") {
		t.Errorf("%+v", o)
	}
}

func TestEmbedAnswersBeforeItsInputEnds(t *testing.T) {
	process := scoriaProcess("embed", "--model", tinyEncoder)
	in, out := enginetest.Must(process.StdinPipe()), enginetest.Must(process.StdoutPipe())
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	fmt.Fprintln(in, "lava")
	if answer, err := bufio.NewReader(out).ReadString('\n'); err != nil || !strings.HasPrefix(answer, `{"line":1,`) {
		t.Error(answer, err)
	}
	in.Close()
	if err := process.Wait(); err != nil {
		t.Error(err)
	}
}

func TestGenerateContinuesAsTransformersDoes(t *testing.T) {
	var answers struct {
		Decoders []struct{ Name, Prompt, Text string }
	}
	if err := json.Unmarshal(enginetest.Must(os.ReadFile(filepath.Join(tinyDecoder, "../answers.json"))), &answers); err != nil {
		t.Fatal(err)
	}
	want := answers.Decoders[slices.IndexFunc(answers.Decoders, func(c struct{ Name, Prompt, Text string }) bool { return c.Name == "llama" })]
	for _, greedy := range []string{"--temperature=0", "--top-k=1", "--top-p=0"} {
		o := expectSuccess(t, "generate", "--model", tinyDecoder, "--prompt", want.Prompt, "--max-tokens", "12", greedy)
		if o.stdout != want.Prompt+want.Text+"\n" {
			t.Errorf("%s: got %q, want %q", greedy, o.stdout, want.Text)
		}
	}
}

func TestPublishedModelsRefuseBadInput(t *testing.T) {
	expectRefusal(t, "--model", "embed")
	expectRefusal(t, "absent.txt", "embed", "--model", tinyEncoder, "absent.txt")
	expectRefusal(t, `model_type "llama"`, "embed", "--model", tinyDecoder)
	expectRefusal(t, `model_type "bert"`, "generate", "--model", tinyEncoder)
	expectRefusal(t, "config.json", "generate", "--model", t.TempDir())
	expectRefusal(t, "400 tokens", "generate", "--model", tinyDecoder, "--prompt", strings.Repeat("a", 400))
}
