package tokenizer

import "strings"

const (
	endOfWord   = "</w>"
	clipPattern = `<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+`
)

var clipClass = class{ofBytes, map[string]string{
	"bos_token": "<|startoftext|>", "eos_token": endOfFile, "unk_token": endOfFile, "pad_token": endOfFile,
}, alwaysBosAndEOS, rebuildCLIP}

func rebuildCLIP(c *config, _ *modelSettings, _ namedTokens) {
	c.plainModel().Suffix = endOfWord
	c.Normalizer = &normalizerConfig{Type: "Sequence", Normalizers: []*normalizerConfig{
		{Type: "NFC"}, {Type: "Replace", Pattern: patternConfig{Regex: `\s+`}, Content: " "}, {Type: "Lowercase"},
	}}
	c.PreTokenizer = &preTokenizerConfig{Type: "Sequence", Members: []*preTokenizerConfig{
		{Type: "Split", Pattern: patternConfig{Regex: clipPattern}, Behavior: new(removed), Invert: true}, {Type: "ByteLevel"},
	}}
	c.Decoder = &decoderConfig{Type: "ByteLevel", endsWords: true}
}

// decodeWords is [decodeBytes] with a space after each word.
func decodeWords(token string, first bool) string {
	return strings.ReplaceAll(decodeBytes(token, first), endOfWord, " ")
}

// setSuffix takes the mark that a word's last byte has, which may be empty. Every byte must have such a token.
func (a *alphabet) setSuffix(suffix string, vocab map[string]int32) error {
	a.suffix = suffix
	for b := 0; b < len(runeOfByte) && suffix != ""; b++ {
		if a.lastByteIDs[b] = idIn(vocab, string(runeOfByte[b])+suffix); a.lastByteIDs[b] == noToken || a.characters != nil {
			return unsupported("BPE with an end_of_word_suffix that not every byte has")
		}
	}
	return nil
}
