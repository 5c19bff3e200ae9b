package tokenizer

// Bytes returns exactly what a token adds to a text, which may be part of a character. There are none for a special token,
// or for an id outside the vocabulary. The first token of a text may differ: SentencePiece drops its space.
func (t *Tokenizer) Bytes(id int32, first bool) []byte {
	token, present := t.Token(id)
	if !present || t.IsSpecial(id) {
		return nil
	}
	if t.added[id].Normalized {
		token = t.normalize(token)
	}
	return []byte(t.decoder(token, first))
}
