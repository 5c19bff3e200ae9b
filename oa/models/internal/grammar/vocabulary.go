package grammar

import (
	"slices"

	"github.com/scoria-ml/scoria/oa/models/internal/recent"
)

const (
	mostTableBytes = 32 << 20
	mostTrieBytes  = 16 << 20
)

// Vocabulary is a model's tokens, arranged for matching. It is safe for concurrent use.
type Vocabulary struct {
	*trie
	texts          []string
	ends, notFirst []int32
	tables         *recent.Cache[tableKey, *table]
	tries          *recent.Cache[string, *trie]
}

// NewVocabulary takes over the bytes of every token, which are none for a special one. The ends are allowed where a
// text is complete, and are never text. The tokens of notFirst never start a text.
func NewVocabulary(texts []string, ends, notFirst []int32) *Vocabulary {
	v := &Vocabulary{texts: texts, notFirst: notFirst, tables: recent.New[tableKey, *table](mostTableBytes)}
	v.tries = recent.New[string, *trie](mostTrieBytes)
	v.ends = slices.DeleteFunc(slices.Clone(ends), v.lacks)
	for _, id := range v.ends {
		texts[id] = ""
	}
	v.trie = newTrie(texts, false)
	return v
}

func (v *Vocabulary) lacks(id int32) bool { return id < 0 || int(id) >= len(v.texts) }

// mask has a bit for each token.
type mask []uint64

func newMask(size int) mask { return make(mask, (size+63)/64) }

func (m mask) add(ids ...int32) {
	for _, id := range ids {
		m[id>>6] |= 1 << (id & 63)
	}
}

func (m mask) remove(ids ...int32) {
	for _, id := range ids {
		m[id>>6] &^= 1 << (id & 63)
	}
}

// tokenSet is a list or a mask, whichever is quicker to apply.
type tokenSet struct {
	ids  []int32
	bits mask
}

// add takes ids below size.
func (s *tokenSet) add(ids []int32, size int) {
	if s.bits == nil {
		if len(s.ids)+len(ids) <= size/128 {
			s.ids = append(s.ids, ids...)
			return
		}
		s.bits = newMask(size)
		s.bits.add(s.ids...)
		s.ids = nil
	}
	s.bits.add(ids...)
}

func (s tokenSet) bytes() int { return 4*len(s.ids) + 8*len(s.bits) }

func (s tokenSet) addTo(m mask) {
	m.add(s.ids...)
	m = m[:len(s.bits)]
	for i, word := range s.bits {
		m[i] |= word
	}
}

func (s tokenSet) removeFrom(m mask) {
	m.remove(s.ids...)
	m = m[:len(s.bits)]
	for i, word := range s.bits {
		m[i] &^= word
	}
}
