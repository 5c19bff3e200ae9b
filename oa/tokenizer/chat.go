package tokenizer

import (
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Gemma has added tokens for these, which in a message are ordinary text.
var htmlElements = strings.Fields(`a b bbox blockquote body caption code div em footer h1 h2 h3 h4 h5 h6 html i iframe img li s
	span strong sub sup table tbody td tfoot th thead tr u ul`)

// ChatEncoder encodes what a chat template wrote, where only the template's own text may spell control tokens. It is safe
// for concurrent use.
type ChatEncoder struct {
	tokenizer *Tokenizer
	control   map[int32]string
}

// NewChatEncoder takes for control tokens the special ones, those that end a text, and any other added token that is a
// marker: one in brackets such as <think>, but for HTML's elements, or one with punctuation that the template spells.
func (t *Tokenizer) NewChatEncoder(template string) *ChatEncoder {
	e := &ChatEncoder{t.orEmpty(), map[int32]string{}}
	isMark := func(r rune) bool { return r != '▁' && (unicode.IsPunct(r) || unicode.IsSymbol(r)) }
	for id, token := range e.tokenizer.added {
		s := strings.TrimSpace(token.Content)
		bracketed := len(s) > 2 && slices.Contains([]string{"<>", "[]"}, s[:1]+s[len(s)-1:])
		if token.Special || slices.Contains(t.settings.ends, id) || bracketed && !slices.Contains(htmlElements, strings.Trim(s, "</>")) ||
			utf8.RuneCountInString(s) > 2 && strings.ContainsFunc(s, isMark) && strings.Contains(template, s) {
			e.control[id] = token.Content
		}
	}
	return e
}

// IsControl reports whether a token is one that quoted text never gives.
func (e *ChatEncoder) IsControl(id int32) bool { return e != nil && e.control[id] != "" }

// Encode is [Tokenizer.EncodeBare], but a control token that has any byte in the quoted parts is encoded as ordinary
// text. Elsewhere the parts change nothing: a word may run across their ends.
func (e *ChatEncoder) Encode(text string, quoted []Span) []int32 {
	if e == nil || e.tokenizer == nil || e.tokenizer.model == nil {
		return nil
	}
	c := &chatEncoding{ChatEncoder: e, quoted: make([]bool, len(text))}
	for _, span := range quoted {
		for i := max(span.Start, 0); i < min(span.End, len(text)); i++ {
			c.quoted[i] = true
		}
	}
	t := e.tokenizer
	c.between(t.rawAdded, align(text), func(raw aligned) {
		for _, rewrite := range t.rewriters {
			raw = raw.rewritten(rewrite)
		}
		c.between(t.normalizedAdded, raw, func(part aligned) {
			if len(c.ids) == 0 {
				part.text = withMark(part.text, t.firstMark)
			}
			for _, word := range t.splitWords(part.text, &c.workspace) {
				c.word(word)
			}
		})
	})
	return c.ids
}

type chatEncoding struct {
	*ChatEncoder
	quoted    []bool // by byte of the original
	workspace workspace
	ids       []int32
}

// between takes the added tokens, and leaves the rest to encode.
func (c *chatEncoding) between(added addedTokens, whole aligned, encode func(aligned)) {
	added.splitSpecial = false // the template's own must be found
	at := 0
	for text, id := range added.split(c.defaced(&added, whole)) {
		if id == noToken {
			encode(whole.slice(at, at+len(text)))
		} else {
			c.ids = append(c.ids, id)
		}
		at += len(text)
	}
}

// defaced returns a text of the same length, with one byte spoiled in each control token that is at all quoted.
func (c *chatEncoding) defaced(added *addedTokens, whole aligned) string {
	text := []byte(whole.text)
	for start := range text {
		for end := len(text); end > start; end-- {
			token, length := added.longestPrefix(whole.text[start:end])
			if token == nil {
				break
			}
			end = start + length
			at := slices.IndexFunc(whole.origins[start:end], func(origin Span) bool { return c.quoted[origin.Start] })
			if at >= 0 && c.IsControl(token.ID) {
				text[start+at] = 0xff
			}
		}
	}
	return string(text)
}

// word cuts through each control token that the model's own merges would build from text, as some do for <s>.
func (c *chatEncoding) word(word string) {
	start := len(c.ids)
	c.ids = c.tokenizer.model.appendIDs(c.ids, word, &c.workspace)
	for _, id := range c.ids[start:] {
		spelling := c.control[id]
		_, first := utf8.DecodeRuneInString(spelling)
		if first == len(spelling) || !strings.Contains(word, spelling) { // the unknown token stands for other text
			continue
		}
		c.ids = c.ids[:start]
		for at := strings.Index(word, spelling); at >= 0; at = strings.Index(word, spelling) {
			c.word(word[:at+first])
			word = word[at+first:]
		}
		c.word(word)
		return
	}
}

// NamedTokens returns the spellings of the special tokens that the model's settings name, by keys such as "bos_token".
// They are variables of its chat template.
func (t *Tokenizer) NamedTokens() map[string]string { return maps.Clone(t.orEmpty().settings.named) }

// ToolChatTemplate returns the template named tool_use, which a few models have for conversations with tools.
func (t *Tokenizer) ToolChatTemplate() string { return t.orEmpty().settings.toolTemplate }

func (n namedTokens) spellings() map[string]string {
	named := map[string]string{}
	for key, token := range n.byKey {
		if token.Content != "" {
			named[key] = token.Content
		}
	}
	return named
}

func (g *GGUF) namedTokens() map[string]string {
	named := map[string]string{}
	for key, id := range map[string]*uint32{
		"bos_token": g.BOS, "eos_token": g.EOS, "unk_token": g.Unknown, "sep_token": g.Separator, "pad_token": g.Padding,
	} {
		if id != nil && int(*id) < len(g.Tokens) {
			named[key] = g.Tokens[*id]
		}
	}
	return named
}
