package finetune

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa/models/internal/trainable"
	"github.com/scoria-ml/scoria/oa/tokenizer"
	"golang.org/x/text/encoding/unicode"
)

func TestABadLineIsFoundBeforeTheWeights(t *testing.T) {
	e, model := enginetest.Open(t, "cpu"), t.TempDir()
	for _, name := range []string{"config.json", "tokenizer.json"} {
		check(t, os.WriteFile(filepath.Join(model, name), must(os.ReadFile(fixture("llama/"+name))), 0o600))
	}
	answer := func(members string) string {
		return `{"messages": [{"role": "user", "content": "hot?"}, {"role": "assistant", ` + members + `}]}`
	}
	for line, cause := range map[string]string{
		`{"messages": [`:  "it is not JSON",
		`[1]`:             "it is not a JSON object",
		`{"message": []}`: `it has neither "messages" nor "text"`,
		`{"messages": 3}`: `"messages" must be a list`,
		`{"messages": [{"role": "user", "content": "hot?"}]}`:     "it has no reply",
		`{"messages": [{"role": "gpt", "content": "hot?"}]}`:      `message 1: "role" must be`,
		`{"text": "hot", "label": 1}`:                             "it must have a label",
		"{\"text\": \"\xe9\"}":                                    "it is not UTF-8",
		answer(`"contents": "yes"`):                               `message 2: it has no "content"`,
		answer(`"content": 7`):                                    `message 2: "content" must be a string`,
		answer(`"content": " "`):                                  "message 2: the assistant's content is empty",
		answer(`"content": [{"type": "image_url"}]`):              "message 2: part 1: only",
		answer(`"tool_calls": [{"name": "f", "arguments": "3"}]`): `message 2: call 1: "arguments" must`,
		answer(`"content": "yes", "reasoning": "hm"`):             "the chat template: it leaves out the assistant's reasoning",
		answer(`"content": "` + strings.Repeat("y", 320) + `"`):   "it has more than the 320 tokens",
	} {
		o := chatJob(t, "", 1)
		o.Model, o.Data = model, fileWith(t, "chats.jsonl", chatLines()+"\n"+line+"\n"+chatLines())
		_, err := Run(t.Context(), e, o)
		expectError(t, err, "chats.jsonl: line 8: "+cause)
	}
	for rows, cause := range map[string]string{
		"hot, very,a\n":     "it has 3 fields",
		"hot\n":             "it has 1 fields",
		"hot, \n":           "the label is empty",
		"\"hot,a\ncold,b\n": "a field that begins with a quote",
		"hot,ａ.\n":          `the label "\uff41." is "a"`,
		"hot,A\n":           `the label "A" is "a" on line 2`,
	} {
		_, err := readData(t.Context(), fileWith(t, "table.csv", "text,label\n\"two\nlines\",a\ncold,b\n"+rows), config{})
		expectError(t, err, "table.csv: line 5: "+cause)
	}
}

func TestATableIsReadHoweverItWasSaved(t *testing.T) {
	const clean = "text,label\n\"hot,\nvery\",a\n\"a 5\"\" vent\",b\n"
	read := func(name, text string) (records []record) {
		for _, r := range must(readData(t.Context(), fileWith(t, name, text), config{})).records {
			r.line = 0
			records = append(records, r)
		}
		return records
	}
	want := []record{{text: "hot,\nvery", label: "a"}, {text: `a 5" vent`, label: "b"}}
	for name, text := range map[string]string{
		"clean.csv": clean, "unnamed": clean, "sentences.csv": strings.Replace(clean, "text", "sentence", 1),
		"windows.CSV":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"unicode.txt":    must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("text\tlabel\n\"hot,\nvery\"\ta\na 5\" vent\tb")),
		"semicolons.csv": "sep=;\nVents;;;\n\nid;Label; Text ;\n1;a;\"hot,\nvery\";\n;;;\n2; b ;a 5\" vent;\n",
		"joined.csv":     "text, label\n\"hot,\nvery\", \"a\"\ntext, label\na 5\" vent, b\n\n",
		"lines.jsonl":    `{"text": "hot,\nvery", "label": "a"}` + "\n" + `{"id": 2, "text": "a 5\" vent", "label": "b"}`,
	} {
		if got := read(name, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestATextIsDividedSoThatEachTokenIsLearnedOnce(t *testing.T) {
	const text = "It erupts.\n\nIt says <|endoftext|> too."
	words := must(tokenizer.Load(fixture("llama/tokenizer.json")))
	d := must(readData(t.Context(), fileWith(t, "book.txt", strings.ReplaceAll(text, "\n", "\r\n")+"\r\n"), config{}))
	groups, _, err := d.encode(t.Context(), trainable.Reader{Tokenizer: words, Context: 8, Vocabulary: 257, Ends: []int32{endToken}}, config{})
	check(t, err)
	all := slices.Clone(groups[0][0].ids[:1])
	for _, x := range slices.Concat(groups...) {
		if len(x.ids) > 8 || x.ids[0] != all[len(all)-1] || !slices.Equal(x.ids[1:], x.targets[:x.learned-1]) {
			t.Errorf("a piece is %+v", x)
		}
		all = append(all, x.targets...)
	}
	if words.Decode(all, true) != text || slices.Index(all, endToken) != len(text) {
		t.Errorf("the tokens are %v", all)
	}
}

func TestAConversationThatIsCutGivesAWarning(t *testing.T) {
	var warnings []error
	o := chatJob(t, "llama", 1)
	o.Context, o.Warn = 18, func(err error) { warnings = append(warnings, err) }
	if status := must(Run(t.Context(), enginetest.Open(t, "cpu"), o)); status.Examples != 4 || len(warnings) != 1 {
		t.Fatalf("got %+v and %v", status, warnings)
	}
	expectError(t, warnings[0], "cut at 18 tokens, on 4 of its lines from line 3 on")
}
