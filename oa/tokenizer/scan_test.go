package tokenizer

import (
	"slices"
	"testing"
)

// The input picks from an alphabet that has every class which the patterns tell apart.
func FuzzScannersFollowTheirPatterns(f *testing.F) {
	alphabet := []rune("  ''\n\r\t\u3000sSſtrelLvmdé語1٣!😀")
	compiled := map[string]finder{}
	for pattern := range scanners {
		var err error
		if compiled[pattern], err = compilePattern(pattern); err != nil {
			f.Fatal(err)
		}
	}
	var triples []byte
	for i := range len(alphabet) * len(alphabet) * len(alphabet) {
		triples = append(triples, byte(i/len(alphabet)/len(alphabet)), byte(i/len(alphabet)%len(alphabet)), byte(i%len(alphabet)))
	}
	f.Add(triples)
	f.Add([]byte{21, 21, 22, 21, 0, 0})
	f.Fuzz(func(t *testing.T, picks []byte) {
		for part := range slices.Chunk(picks, 60) {
			var text string
			for _, pick := range part {
				text += string(alphabet[int(pick)%len(alphabet)])
			}
			for pattern, scan := range scanners {
				got, want := isolated.split(scan, false)(nil, text), isolated.split(compiled[pattern], false)(nil, text)
				if !slices.Equal(got, want) {
					t.Fatalf("%s\n got %+q\nwant %+q", pattern, got, want)
				}
			}
		}
	})
}

func FuzzPattern(f *testing.F) {
	f.Add(llama3Pattern, "It's 1234  a\n")
	f.Add(`[^]a\]]+(?=[^\s])|(\u0041|\x{42})(?!\d)|\p{Han}{1,2}`, "AB1 語]")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		find, err := compilePattern(pattern)
		if err != nil || text == "" {
			return
		}
		if start, end := find(text); start >= end && start != len(text) {
			t.Fatalf("%#q matched [%d,%d) of %+q, so splitting would never end", pattern, start, end, text)
		}
	})
}
