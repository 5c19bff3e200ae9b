package tokenizer_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/oa/tokenizer"
)

func longTexts(prose string) (texts []string) {
	for _, unit := range []string{prose, "ing", " ", "\x00", "é", "\u0301", "語", "[", strings.Repeat("a", 5000) + " "} {
		run := strings.Repeat(unit, tokenizer.CountedBytes/len(unit)+1)
		texts = append(texts, "It is"+run+"the <mask> [SEP] CAFÉ end")
	}
	return append(texts, strings.Repeat(" ", tokenizer.CountedBytes)+"<mask>"+prose)
}

// Encode, which reads the whole text, is compared with the reference elsewhere.
func TestLongTextsAreTruncatedToTheSameIDs(t *testing.T) {
	const limit = 40
	lines, references := readReferences("testdata/variants.jsonl")
	texts := longTexts(strings.Join(lines, " "))
	for _, r := range references {
		side := map[string]string{"added": "right", "bert": "left", "qwen": "left", "llama2": "right"}[r.Name]
		if side == "" {
			continue
		}
		t.Run(r.Name, func(t *testing.T) {
			t.Parallel()
			files := map[string]string{"tokenizer_config.json": `{"truncation_side": "` + side + `"}`}
			tok := must(loadModel(t, changed("testdata/"+r.File, r.Changes), files, tokenizer.Options{}))
			frame := tok.Encode("")
			for _, text := range texts {
				all := tok.EncodeBare(text)
				kept := min(len(all), limit-len(frame))
				want := all[:kept]
				if side == "left" {
					want = all[len(all)-kept:]
				}
				want = slices.Insert(slices.Clone(frame), min(1, len(frame)), want...)
				got, dropped := tok.EncodeTruncated(text, limit)
				if !slices.Equal(got, want) || dropped > len(all)-kept || (dropped == 0) != (kept == len(all)) {
					t.Errorf("%+.12q: got %v and %d dropped, want %v and %d", text, got, dropped, want, len(all)-kept)
				}
				if got, fits := tok.EncodeWithin(text, limit); fits != (kept == len(all)) || fits && !slices.Equal(got, want) {
					t.Errorf("%+.12q: got %v, which fits: %v", text, got, fits)
				}
			}
		})
	}
}

func TestAHugeTextIsNotReadToItsEnd(t *testing.T) {
	for file, unit := range map[string]string{bpeFile: "ing", wordPieceFile: "It is. ", sentencePieceFile: " "} {
		tok, text := must(tokenizer.Load(file)), strings.Repeat(unit, 16<<20/len(unit))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		ids, dropped := tok.EncodeTruncated(text, 512)
		_, fits := tok.EncodeWithin(text, 512)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; len(ids) != 512 || dropped == 0 || fits || allocated > 8<<20 {
			t.Errorf("%s: %d ids and %d dropped took %d bytes", file, len(ids), dropped, allocated)
		}
	}
}
