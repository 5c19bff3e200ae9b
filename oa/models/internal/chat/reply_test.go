package chat

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/oa/models/internal/grammar"
	"github.com/scoria-ml/scoria/oa/models/internal/jinja"
)

const endOfText = 256

var (
	object   = grammar.Sequence(grammar.Literal("{"), grammar.TextWithout("!", "\n"), grammar.Literal("}"))
	twoTools = []Callable{{"a", object}, {"ba", object}}
	auto     = Demands{Callable: twoTools}
	required = Demands{Callable: twoTools, Required: true}
	typed    = regexp.MustCompile(`«(.*?)»`)
)

// idsOf spells what is in «» as text.
func idsOf(d *Dialect, reply string) []int32 {
	var parts []jinja.Text
	for i, part := range strings.Split(typed.ReplaceAllString(reply, "\x00$1\x00"), "\x00") {
		parts = append(parts, []func(string) jinja.Text{jinja.Own, jinja.Quote}[i%2](part))
	}
	return d.Encode(jinja.Join(parts...))
}

func allows(s *Shape, ids []int32) bool {
	texts := make([]string, s.tokenizer.VocabSize())
	for id := range texts {
		texts[id] = string(s.tokenizer.Bytes(int32(id), false))
	}
	matcher := must(grammar.NewParser(s.Rule(), grammar.NewVocabulary(texts, []int32{endOfText}, nil)).Start())
	for _, id := range ids {
		if must(matcher.Allowed())[id/64]>>(id%64)&1 == 0 || matcher.Advance(id) != nil {
			return false
		}
	}
	return matcher.Complete()
}

// parse writes a reply as reasoning|content|calls.
func parse(t *testing.T, s *Shape, ids []int32) (summary string, reasoningTokens int) {
	t.Helper()
	p := s.NewParser(nil, false)
	var reasoning, content, calls string
	var contentIDs []int32
	for i, id := range ids {
		piece := p.Next(id, id == endOfText, i == len(ids)-1)
		reasoning, content, reasoningTokens = reasoning+piece.Reasoning, content+piece.Content, reasoningTokens+piece.ReasoningTokens
		for _, call := range piece.Calls {
			if call.Name != "" {
				calls += fmt.Sprint(call.Index, call.Name)
			}
			calls += call.Arguments
		}
		for _, index := range piece.ContentTokens {
			contentIDs = append(contentIDs, ids[index])
		}
		if piece.Ended {
			break
		}
	}
	if got := s.tokenizer.Decode(contentIDs, true); got != content {
		t.Errorf("the content is %q, and its tokens spell %q", content, got)
	}
	return reasoning + "|" + content + "|" + calls, reasoningTokens
}

func TestReplies(t *testing.T) {
	const a, ba = `{"name": "a", "arguments": {"s": "}\"é"}}`, `{"name": "ba", "arguments":{"o": {}}}`
	const both, forbidden = `0a{"s": "}\"é"}1ba{"o": {}}`, ""
	const thinks = "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant"
	formatted := Demands{Answer: object, Callable: twoTools}
	permissive := Demands{Answer: grammar.TextWithout(), Callable: twoTools}
	for _, c := range []struct {
		template, promptEnd string
		demands             Demands
		reply, want         string
	}{
		{"plain", "", Demands{}, " é <think>x</think> <|start|>\n<|im_end|>more", "| é <think>x</think> \n|"},
		{"plain", "", Demands{Stop: []string{"zz", "éb"}}, "aéaéb c", "|aéa|"},
		{"plain", "", Demands{Stop: []string{"<|start|>", "abc"}}, "ab<|start|>c", "|ab|"},
		{"plain", "", auto, "Sure.\n<tool_call>\n" + a + "\n</tool_call><|im_end|>", `|Sure.|0a{"s": "}\"é"}`},
		{"plain", "", auto, "<tool_call>" + a + "\n</tool_call>\n<tool_call>" + a + "\n</tool_call>", forbidden},
		{"plain", "", auto, ba + "\n</tool_call>", `||0ba{"o": {}}`},
		{"plain", "", auto, `<tool_c {"name": "c", "arguments": 1} <tool_ `, `|<tool_c {"name": "c", "arguments": 1} <tool_ |`},
		{"plain", "", auto, `<tool_call>{"name": "c", "arguments": {}}` + "\n</tool_call>", forbidden},
		{"plain", "", auto, `{"name": "a", "arguments": {!}}` + "\n</tool_call>", forbidden},
		{"plain", "", required, "No.", forbidden},
		{"plain", "", Demands{Uncalled: true}, "<tool_call>", forbidden},
		{"plain", "", formatted, ` {"s": "<tool_call>"}`, `|{"s": "<tool_call>"}|`},
		{"plain", "", formatted, ba, "|" + ba + "|"},
		{"plain", "", formatted, "<tool_call>" + ba + "\n</tool_call>", `||0ba{"o": {}}`},
		{"plain", "", formatted, "Text", forbidden},

		{"hermes", "", Demands{}, "<think>\nHm, «</think>» so\n</think>\n\nYes </think>", "Hm, </think> so|Yes </think>|"},
		{"hermes", "", Demands{Stop: []string{"m"}}, "<think>Hm</think>Some", "Hm|So|"},
		{"hermes", "", Demands{}, "«<think>»Hm", "|<think>Hm|"},
		{"hermes", "<think>\n", Demands{}, "Cut sho", "Cut sho||"},
		{"hermes", "<think>\n", formatted, "Free text</think>\n\n{}", "Free text|{}|"},
		{"hermes", "<think>\n", formatted, "{}", forbidden},
		{"hermes", "<think></think>", formatted, "<think>Hm</think>{}", forbidden},
		{"hermes", "", auto, "«<tool_call>» is a tag", "|<tool_call> is a tag|"},
		{"hermes", "", required, "<think>Hm</think>\n\n<tool_call>\n" + a + "\n</tool_call>\n<tool_call>\n" + ba + "\n</tool_call>", "Hm||" + both},
		{"hermes", "", Demands{Callable: twoTools, OneCall: true}, "<tool_call>" + a + "\n</tool_call>\n<tool_call>" + a + "\n</tool_call>", forbidden},
		{"hermes", "", Demands{Uncalled: true}, "<tool_call>", forbidden},

		{"granite", "", auto, "<|tool_call|>[" + a + ", " + ba + "]", "||" + both},
		{"granite", "", required, "<tool_call>[" + a + "," + ba + "]", "||" + both},
		{"granite", "", auto, "[" + a + ", " + ba + "]", "||" + both},
		{"llama", "", auto, `{"name": "a", "parameters": {}}`, "||0a{}"},
		{"llama", "", formatted, `<|python_tag|>{"type": "function", "name": "ba", "parameters": {}}`, "||0ba{}"},
		{"llama", "", auto, `{"name": "Ada"}`, `|{"name": "Ada"}|`},
		{"llama", "", permissive, `{"name": "a", "parameters": {}}`, "||0a{}"},
		{"llama", "", permissive, `{"name": "a", "parameters": {!}}`, forbidden},
		{"llama", "", permissive, `{"name": "c", "parameters": {!}}`, `|{"name": "c", "parameters": {!}}|`},
		{"mistral_list", "", auto, "[TOOL_CALLS] [" + a + ", " + ba + "]", "||" + both},
		{"mistral_named", "", auto, "So[TOOL_CALLS]ba[ARGS]{}[TOOL_CALLS]a[ARGS]{}", "|So|0ba{}1a{}"},

		{"harmony", "", Demands{}, thinks + "<|channel|>final<|message|>Yes «<|end|>»<|return|>more", "Hm|Yes <|end|>|"},
		{"harmony", "", Demands{}, "No header", "|No header|"},
		{"harmony", "", formatted, thinks + "<|channel|>final <|constrain|>json<|message|>{}<|return|>", "Hm|{}|"},
		{"harmony", "", required, thinks + "<|channel|>commentary to=functions.ba <|constrain|>json<|message|>{}<|call|>", "Hm||0ba{}"},
		{"harmony", "", auto, "<|channel|>commentary<|message|>Wait<|end|><|start|>assistant to=functions.a<|channel|>commentary json<|message|>{}", "|Wait|0a{}"},
		{"harmony", "", required, thinks + "<|channel|>final<|message|>No", forbidden},
	} {
		d := dialectOf(t, c.template)
		s, ids := d.Shape(jinja.Own(c.promptEnd), c.demands), idsOf(d, c.reply)
		if s.Rule() != nil && allows(s, ids) != (c.want != forbidden) {
			t.Errorf("%s: the rule is wrong about %q", c.template, c.reply)
		}
		if c.want == forbidden {
			continue
		}
		for _, ids := range [][]int32{ids, append(slices.Clone(ids), endOfText)} {
			if got, _ := parse(t, s, ids); got != c.want {
				t.Errorf("%s: %q gives %q, want %q", c.template, c.reply, got, c.want)
			}
		}
	}
}

func TestReasoningTokensAreCounted(t *testing.T) {
	d := dialectOf(t, "hermes")
	if _, n := parse(t, d.Shape(jinja.Text{}, Demands{}), idsOf(d, "<think>é!</think>\nYes")); n != 5 {
		t.Errorf("got %d, want two markers and three bytes", n)
	}
}

func TestAMessageCannotOpenTheReasoning(t *testing.T) {
	if s := dialectOf(t, "hermes").Shape(jinja.Quote("<think>"), Demands{}); s.start != atOpening {
		t.Error(s.start)
	}
}
