package tokenizer

import (
	"fmt"
	"slices"
	"strings"
)

// wordPieceSpellings undoes the converter's change, which marks the start of a word where BERT marks the rest.
func (g *GGUF) wordPieceSpellings() []string {
	tokens := make([]string, len(g.Tokens))
	for id, token := range g.Tokens {
		var starts bool
		if tokens[id], starts = strings.CutPrefix(token, spaceMark); !starts && g.Types[id] != controlType && g.Types[id] != unknownType {
			tokens[id] = "##" + token
		}
	}
	return tokens
}

func (g *GGUF) unknownID(absent uint32) (int32, error) {
	id := orElse(g.Unknown, absent)
	if id >= uint32(len(g.Tokens)) {
		return 0, fmt.Errorf("tokenizer.ggml.unknown_token_id must be below %d, got %d", len(g.Tokens), id)
	}
	return int32(id), nil
}

// setWordPiece takes BERT's own steps, which llama.cpp only approximates.
func (g *GGUF) setWordPiece(t *Tokenizer) error {
	unknown, err := g.unknownID(100)
	if err != nil {
		return err
	}
	g.BOS, g.EOS, g.AddBOS, g.AddEOS = new(orElse(g.BOS, 101)), new(orElse(g.Separator, 102)), new(true), new(true)
	t.recipe.normalizers = []*normalizerConfig{{
		Type: "BertNormalizer", CleanText: true, SpaceChinese: true, Lowercase: orElse(g.Lowercase, true), StripAccents: g.StripAccents,
	}}
	t.splitters, _ = (&preTokenizerConfig{Type: "BertPreTokenizer"}).build() // it has no settings
	t.decoder = (&decoderConfig{Prefix: "##", Cleanup: true}).decodeWordPiece
	if t.model, err = newWordPiece(&modelConfig{Unknown: &t.tokens[unknown].token, Prefix: "##"}, t.vocab); err != nil {
		return err
	}
	return t.setNormalizers()
}

func (g *GGUF) setUnigram(t *Tokenizer) error {
	unknown, err := g.unknownID(2)
	if err != nil {
		return err
	}
	g.EOS, g.AddEOS = new(orElse(g.EOS, 1)), new(orElse(g.AddEOS, true))
	scores := make([]float64, len(g.Tokens))
	for id := range min(len(scores), len(g.Scores)) {
		scores[id] = float64(g.Scores[id])
	}
	t.model = newUnigram(t.vocab, scores, unknown)
	var steps []*normalizerConfig
	if orElse(g.NFC, false) {
		steps = append(steps, &normalizerConfig{Type: "NFC"})
	}
	if len(g.CharsMap) > 0 {
		steps = append(steps, &normalizerConfig{Type: "Precompiled", CharsMap: g.CharsMap, longestMatch: true})
	}
	marks := metaspaceConfig{Mark: spaceMark, Split: new(false)}
	if orElse(g.RemoveExtraWhitespaces, false) {
		t.splitters = []splitter{removed.split(findString(" "), false)}
	} else if marks.PrependScheme = markNever; orElse(g.AddSpacePrefix, false) {
		steps = append(steps, &normalizerConfig{Type: "Prepend", Prefix: " "})
	}
	marking, _ := marks.buildMetaspace() // its settings are valid
	t.recipe.normalizers, t.splitters = steps, slices.Concat(t.splitters, marking, []splitter{splitAtMarks(t.vocab)})
	t.decoder = (&metaspaceConfig{Mark: spaceMark}).decodeMetaspace
	return t.setNormalizers()
}

// setPair frames a pair as the model was trained. llama.cpp gives both texts the first token type.
func (g *GGUF) setPair(t *Tokenizer) {
	if t.pair = t.frame.bertPair(); g.Architecture == "bert" && g.Model != "bert" { // RoBERTa and its kin
		t.pair = t.frame.robertaPair()
	}
	t.settings.withoutTypes = orElse(g.TypeCount, 1) < 2
}
