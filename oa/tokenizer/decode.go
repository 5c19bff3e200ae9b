package tokenizer

import (
	"strings"
	"unicode/utf8"
)

// decoder returns the bytes that a token adds to the text.
type decoder func(token string, first bool) string

type decoderConfig struct {
	Type      string          `json:"type"`
	Prefix    string          `json:"prefix"`
	Cleanup   bool            `json:"cleanup"`
	Members   []decoderConfig `json:"decoders"`
	Pattern   patternConfig   `json:"pattern"`
	Content   string          `json:"content"`
	Start     int             `json:"start"`
	Stop      int             `json:"stop"`
	endsWords bool            // as CLIP's does
	metaspaceConfig
}

// cleanups undo the spaces that joining puts before punctuation and contractions. Their order matters.
var cleanups = [][2]string{
	{" .", "."}, {" ?", "?"}, {" !", "!"}, {" ,", ","}, {" ' ", "'"}, {" n't", "n't"}, {" 'm", "'m"},
	{" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"},
}

func (c *decoderConfig) build() (decoder, error) {
	switch {
	case c == nil:
		return joinWithSpace, nil
	case c.endsWords:
		return decodeWords, nil
	case c.Type == "ByteLevel":
		return decodeBytes, nil
	case c.Type == "WordPiece":
		return c.decodeWordPiece, nil
	case c.Type == "Metaspace":
		return c.decodeMetaspace, c.check()
	case c.Type == "Sequence":
		return buildDecoderSequence(c.Members)
	}
	return nil, unsupported("decoder %q", c.Type)
}

func joinWithSpace(token string, first bool) string {
	if first {
		return token
	}
	return " " + token
}

func decodeBytes(token string, _ bool) string {
	if raw, ok := unspell(token); ok {
		return raw
	}
	return token
}

func (c *decoderConfig) decodeWordPiece(token string, first bool) string {
	text, continues := strings.CutPrefix(token, c.Prefix)
	if first || !continues {
		text = joinWithSpace(token, first)
	}
	if c.Cleanup {
		for _, cleanup := range cleanups {
			text = strings.ReplaceAll(text, cleanup[0], cleanup[1])
		}
	}
	return text
}

// Decode returns the text of ids, with or without the special tokens among them. An id outside the vocabulary adds
// nothing, and bytes that form no character become U+FFFD.
func (t *Tokenizer) Decode(ids []int32, skipSpecial bool) string {
	var text strings.Builder
	stream := t.NewStream(skipSpecial)
	for _, id := range ids {
		text.WriteString(stream.Next(id))
	}
	text.WriteString(stream.Flush())
	decoded := text.String()
	if t.orEmpty().settings.trimsText {
		decoded = strings.TrimSpace(decoded)
	}
	if t.orEmpty().settings.cleanSpaces {
		for _, cleanup := range cleanups {
			if cleanup[0] != " do not" { // transformers' list lacks this one
				decoded = strings.ReplaceAll(decoded, cleanup[0], cleanup[1])
			}
		}
	}
	return decoded
}

// Stream decodes ids as they are generated. Its pieces are whole characters, and together they are what
// [Tokenizer.Decode] returns, but for a WordPiece model's clean_up_tokenization_spaces, which takes back spaces.
// A Stream serves one text, and one goroutine at a time.
type Stream struct {
	tokenizer   *Tokenizer
	skipSpecial bool
	started     bool
	pending     string // the first bytes of a character
}

// NewStream starts the decoding of a text, with or without its special tokens.
func (t *Tokenizer) NewStream(skipSpecial bool) *Stream {
	return &Stream{tokenizer: t, skipSpecial: skipSpecial}
}

// Next returns the text that an id completes. That is empty if the id holds only part of a character.
func (s *Stream) Next(id int32) string {
	if s == nil {
		return ""
	}
	token, present := s.tokenizer.Token(id)
	if !present || s.skipSpecial && s.tokenizer.IsSpecial(id) {
		return ""
	}
	if s.tokenizer.added[id].Normalized {
		token = s.tokenizer.normalize(token)
	}
	rest := s.pending + s.tokenizer.decoder(token, !s.started)
	s.started, s.pending = true, ""
	if utf8.ValidString(rest) {
		return rest
	}
	var text strings.Builder
	for utf8.FullRuneInString(rest) {
		r, length := utf8.DecodeRuneInString(rest)
		// A character that breaks off gets one U+FFFD for all its bytes, as Unicode recommends.
		for length < len(rest) && !utf8.FullRuneInString(rest[:length+1]) {
			length++
		}
		text.WriteRune(r)
		rest = rest[length:]
	}
	s.pending = rest
	return text.String()
}

// Flush ends the text. It returns U+FFFD if the last character is incomplete, else nothing.
func (s *Stream) Flush() string {
	if s == nil || s.pending == "" {
		return ""
	}
	s.pending = ""
	return "\uFFFD"
}
