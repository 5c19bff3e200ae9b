package main

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
)

const tinyTemplate = "\uFEFF{% for m in messages %}{{ m.role[0] }}:{{ m.content }}\r\n{% endfor %}a:\r\n"

func chatWith(t *testing.T, template, input string, args ...string) outcome {
	t.Helper()
	process := scoriaProcess(append([]string{"chat", "--model", tinyDecoder, "--chat-template", fileWith(t, "t.jinja", template)}, args...)...)
	process.Stdin = strings.NewReader(input)
	return finished(t, process)
}

func TestChatAnswersAsGenerateContinues(t *testing.T) {
	const prompt = "s:Be brief\nu:one\n\ntwo\na:"
	want := harmless(strings.TrimPrefix(expectSuccess(t, "generate", "--model", tinyDecoder, "--prompt", prompt, "--max-tokens", "60").stdout, prompt))
	got := chatWith(t, tinyTemplate, "one\r\n\r\ntwo\r\n", "--system", "Be brief", "--prompt", "-", "--max-tokens", "60")
	if got.stdout != want || got.status != 0 {
		t.Errorf("got %+v, want %q", got, want)
	}
}

func TestChatRemembersEachLineUntilTheContextIsFull(t *testing.T) {
	tells := `{% if messages[-1].content == 'tell' %}{{ raise_exception(mark ~ messages | map(attribute='role') | join(' ')) }}{% endif %}`
	long := strings.Repeat("x", 140) + "\n"
	o := chatWith(t, tells+tinyTemplate, long+long+"\nhi\n"+long+"tell\n", "--system", "S", "--max-tokens", "16", "--set", `mark="\u001b[2J"`)
	if o.status != 1 || !strings.Contains(o.stderr, "forgets the 2 oldest") || !strings.HasSuffix(o.stderr, "␛[2Jsystem user assistant user assistant user\n") {
		t.Errorf("%+v", o)
	}
	if strings.ContainsFunc(o.stdout, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
		t.Errorf("%q has a control character", o.stdout)
	}
}

func TestASchemaShapesTheOutput(t *testing.T) {
	schema := fileWith(t, "schema.json", `{"type": "array", "items": {"type": "boolean"}, "minItems": 2, "maxItems": 2}`)
	for _, o := range []outcome{
		chatWith(t, tinyTemplate, "hi", "--schema", schema),
		expectSuccess(t, "generate", "--model", tinyDecoder, "--prompt", "hi", "--schema", schema),
	} {
		var got []bool
		if err := json.Unmarshal([]byte(o.stdout), &got); err != nil || len(got) != 2 {
			t.Errorf("%+v: %v", o, err)
		}
	}
	if o := chatWith(t, tinyTemplate, "hi", "--schema", schema, "--max-tokens", "2"); o.status != 1 || !strings.Contains(o.stderr, "not whole") {
		t.Errorf("%+v", o)
	}
}

func TestDrawingFlagsApply(t *testing.T) {
	text := func(flags ...string) string {
		return expectSuccess(t, append([]string{"generate", "--model", tinyDecoder, "--prompt", "hi", "--max-tokens", "24"}, flags...)...).stdout
	}
	greedy := text("--temperature", "0")
	if got := text("--temperature", "5", "--min-p", "1", "--draft", tinyDecoder); got != greedy {
		t.Errorf("got %q, want %q", got, greedy)
	}
	if text("--temperature", "0", "--repetition-penalty", "0.01") == greedy {
		t.Error("the penalty changes nothing")
	}
}

func TestChatRefusals(t *testing.T) {
	expectRefusal(t, "has no chat template", "chat", "--model", tinyDecoder)
	expectRefusal(t, "NAME=VALUE", "chat", "--model", tinyDecoder, "--set", "x")
	expectRefusal(t, "is empty", "chat", "--model", tinyDecoder, "--chat-template", fileWith(t, "t.jinja", ""))
}
