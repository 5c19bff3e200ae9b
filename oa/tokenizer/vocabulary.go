package tokenizer

import (
	"cmp"
	"fmt"
	"slices"
)

// setListed numbers the model's tokens by their places.
func (t *Tokenizer) setListed(tokens []string) {
	t.vocab = make(map[string]int32, len(tokens))
	for id, token := range tokens {
		if earlier, present := t.vocab[token]; present {
			t.shadowed = append(t.shadowed, entry{token, earlier})
		}
		t.vocab[token] = int32(id)
	}
}

// setTokens joins the added tokens to the vocabulary, and indexes both by id.
func (t *Tokenizer) setTokens(added []addedToken) error {
	t.added, t.beyondVocab = map[int32]addedToken{}, map[string]int32{}
	for _, token := range added {
		if token.Content == "" {
			continue
		}
		// Hugging Face numbers new tokens in order, whatever ids the file gives them.
		if _, present := t.ID(token.Content); !present {
			t.beyondVocab[token.Content] = int32(len(t.vocab) + len(t.shadowed) + len(t.beyondVocab))
		}
		token.ID, _ = t.ID(token.Content)
		t.addToken(token)
	}
	return t.indexTokens()
}

func (t *Tokenizer) addToken(token addedToken) {
	t.added[token.ID] = token
	if token.Normalized {
		t.normalizedAdded.add(t.normalize(token.Content), token)
	} else {
		t.rawAdded.add(token.Content, token)
	}
}

func (t *Tokenizer) indexTokens() error {
	t.tokens = append(make([]entry, 0, len(t.vocab)+len(t.shadowed)+len(t.beyondVocab)), t.shadowed...)
	for _, ids := range []map[string]int32{t.vocab, t.beyondVocab} {
		for token, id := range ids {
			t.tokens = append(t.tokens, entry{token, id})
		}
	}
	slices.SortFunc(t.tokens, func(a, b entry) int { return cmp.Compare(a.id, b.id) })
	if first := t.tokens[0]; first.id < 0 {
		return fmt.Errorf("token %q has the negative id %d", first.token, first.id)
	}
	for i, e := range t.tokens[1:] {
		if other := t.tokens[i]; other.id == e.id {
			return fmt.Errorf("tokens %q and %q have the same id %d", min(e.token, other.token), max(e.token, other.token), e.id)
		}
	}
	t.size = int(t.tokens[len(t.tokens)-1].id) + 1
	return nil
}

func idIn(vocab map[string]int32, token string) int32 {
	if id, present := vocab[token]; present {
		return id
	}
	return noToken
}
