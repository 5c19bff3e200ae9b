package tokenizer_test

import (
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

func TestTheBytesOfATextsTokensAreTheText(t *testing.T) {
	const text = "the lava  is hot:\n 🌋 é"
	for _, file := range []string{"testdata/bpe.json", "testdata/sentencepiece.json"} {
		tok := enginetest.Must(tokenizer.Load(file))
		got, first := []byte{}, true
		for _, id := range append(tok.Encode(text), -1) {
			got = append(got, tok.Bytes(id, first)...)
			first = first && tok.IsSpecial(id)
		}
		if string(got) != text {
			t.Errorf("%s: got %q", file, got)
		}
	}
}
