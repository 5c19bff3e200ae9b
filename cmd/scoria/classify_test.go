package main

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
)

const tinyText = "../../oa/models/testdata/text/"

type scored struct {
	Label, Name, Text string
	Score             float64
	Start, End        int
}

// textAnswer is a record that a command prints, or a case that the references answered.
type textAnswer struct {
	scored
	Line, Index int
	Relevance   float64 `json:"relevance_score"`
	Truncated   bool
	Labels      []scored
	Entities    []scored
}

type textCase struct {
	Name             string
	Texts            []string
	Pairs            [][2]string
	Labels, Entities [][]scored
	Values           [][]float64
}

func jsonLines[T any](t *testing.T, text string) (all []T) {
	t.Helper()
	for line := range strings.Lines(text) {
		var one T
		if err := json.Unmarshal([]byte(line), &one); err != nil {
			t.Fatal(err)
		}
		all = append(all, one)
	}
	return all
}

func textCaseNamed(t *testing.T, name string) textCase {
	cases := jsonLines[textCase](t, string(enginetest.Must(os.ReadFile(tinyText+"answers.jsonl"))))
	return cases[slices.IndexFunc(cases, func(c textCase) bool { return c.Name == name })]
}

func near(a, b float64) bool { return math.Abs(a-b) < 1e-4 }

func TestClassifyPrintsLabels(t *testing.T) {
	c := textCaseNamed(t, "bert-classifier")
	o := runScoria(t, "classify", "--model", tinyText+c.Name, "--top", "2", fileWith(t, "in.txt", strings.Join(c.Texts, "\r\n")))
	records := jsonLines[textAnswer](t, o.stdout)
	if len(records) != len(c.Texts)-1 || !strings.Contains(o.stderr, "line 4 has") {
		t.Fatalf("%+v", o)
	}
	for _, r := range records {
		want := c.Labels[r.Line-1]
		if r.Label != want[0].Name || !near(r.Score, want[0].Score) || len(r.Labels) != 2 || r.Labels[1].Label != want[1].Name || r.Truncated != (r.Line == 4) {
			t.Errorf("got %+v, want %v", r, want)
		}
	}
	o = runScoria(t, "classify", "--model", tinyText+c.Name, "--pairs", fileWith(t, "in.tsv", strings.Join(c.Pairs[0][:], "\t")+"\nalone\n"))
	if records = jsonLines[textAnswer](t, o.stdout); len(records) != 1 || !near(records[0].Score, c.Labels[len(c.Texts)][0].Score) || !strings.Contains(o.stderr, "line 2 has 0 tabs") {
		t.Errorf("%+v", o)
	}
}

func TestClassifyPrintsEntities(t *testing.T) {
	c := textCaseNamed(t, "bert-tagger")
	o := expectSuccess(t, "classify", "--model", tinyText+c.Name, fileWith(t, "in.txt", "\ufeff"+strings.Join(c.Texts, "\n")))
	if !slices.EqualFunc(jsonLines[textAnswer](t, o.stdout), c.Entities, func(r textAnswer, want []scored) bool {
		return slices.EqualFunc(r.Entities, want, func(a, b scored) bool {
			return a.Label == b.Label && near(a.Score, b.Score) && a.Start == b.Start && a.End == b.End && a.Text == c.Texts[r.Line-1][b.Start:b.End]
		})
	}) {
		t.Errorf("got %s, want %v", o.stdout, c.Entities)
	}
}

func TestRerankPrintsTheBestFirst(t *testing.T) {
	c := textCaseNamed(t, "bert-reranker")
	arguments := []string{"rerank", "--model", tinyText + c.Name, "--query", c.Pairs[0][0], fileWith(t, "in.txt", "lava\n\n"+c.Pairs[0][1]+"\nof gas\n")}
	all := jsonLines[textAnswer](t, expectSuccess(t, arguments...).stdout)
	known := slices.IndexFunc(all, func(r textAnswer) bool { return r.Index == 2 })
	if len(all) != 3 || all[0].Relevance < all[1].Relevance || all[1].Relevance < all[2].Relevance || known < 0 || !near(all[known].Score, c.Values[0][0]) {
		t.Fatalf("got %+v", all)
	}
	if best := jsonLines[textAnswer](t, expectSuccess(t, append(arguments, "--top-n=1")...).stdout); len(best) != 1 || best[0].Text != all[0].Text {
		t.Errorf("got %+v", best)
	}
}

func TestClassifyAndRerankRefuseBadInput(t *testing.T) {
	expectRefusal(t, "it is an encoder", "classify", "--model", tinyEncoder)
	expectRefusal(t, "--pairs", "classify", "--model", tinyText+"bert-tagger", "--pairs")
	expectRefusal(t, "--query", "rerank", "--model", tinyText+"bert-reranker")
	expectRefusal(t, "3 labels", "rerank", "--model", tinyText+"bert-classifier", "--query", "gas")
	expectRefusal(t, "the prompts are", "embed", "--model", tinyEncoder, "--prompt-name", "title")
}
