package main

import (
	"path/filepath"
	"strings"
	"testing"
)

const tinyGGUF = "../../oa/models/testdata/gguf/llama-quantised.gguf"

func TestQuantizeWritesWhatTheOtherCommandsMakeAtLoad(t *testing.T) {
	out := filepath.Join(t.TempDir(), "tiny.gguf")
	if o := expectSuccess(t, "quantize", "--model", tinyGGUF, "--type", "Q2_K", "--out", out); !strings.HasSuffix(o.stderr, "quantising: 100%\n") {
		t.Errorf("got %+v", o)
	}
	text := fileWith(t, "text.txt", "\ufeffScoria is a dark\r\nvolcanic rock.\r\n")
	for _, command := range [][]string{{"perplexity", text}, {"generate", "--prompt", "Scoria", "--max-tokens", "16", "--temperature", "0"}} {
		written := expectSuccess(t, append(command, "--model", out)...).stdout
		atLoad := expectSuccess(t, append(command, "--model", tinyGGUF, "--quantize", "q2_k")...).stdout
		if plain := expectSuccess(t, append(command, "--model", tinyGGUF)...).stdout; written != atLoad || written == plain {
			t.Errorf("%s: the file gives %q, --quantize %q, and neither %q", command[0], written, atLoad, plain)
		}
		if command[0] == "perplexity" && !strings.HasSuffix(written, " over 15 tokens\n") {
			t.Errorf("a text of 31 bytes gives %q", written)
		}
	}
	expectRefusal(t, "one of the model's own files", "quantize", "--model", out, "--out", out)
	expectRefusal(t, "--out", "quantize", "--model", out)
	expectRefusal(t, `"iq1_s" is`, "generate", "--model", out, "--quantize", "iq1_s")
	expectRefusal(t, "not a GGUF file", "generate", "--model", text)
	expectRefusal(t, "multiple of 32", "serve", "--listen", "127.0.0.1:0", "--model", tinyEncoder, "--quantize", "q8_0")
}
