package causal

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// Sequence is one text in progress. The caller keeps it within the network's longest.
type Sequence struct {
	network *Network
	ids     []int32
	read    int     // how many of the tokens are in the cache
	tables  []table // one for each pool
	keys    []key   // of its first pages
	offered int     // how many of its pages it has published
}

// table is the pages that a text holds in one pool: those from the first on.
type table struct {
	pages []int32
	first int
}

// NewSequence starts a text of which nothing has been read.
func (n *Network) NewSequence(ids []int32) *Sequence {
	return &Sequence{network: n, ids: slices.Clone(ids)}
}

// IDs returns the text, which the caller must not change.
func (s *Sequence) IDs() []int32 { return s.ids }

// Read returns how many of its tokens are in the cache.
func (s *Sequence) Read() int { return s.read }

// Unread returns how many are not.
func (s *Sequence) Unread() int { return len(s.ids) - s.read }

// Room returns how many tokens may be added without changing what has been read.
func (s *Sequence) Room() int {
	room := s.network.longest - len(s.ids)
	for _, at := range s.network.turningPoints {
		if at >= len(s.ids) {
			room = min(room, at-len(s.ids))
		}
	}
	return room
}

// Append adds tokens.
func (s *Sequence) Append(ids ...int32) {
	if len(ids) > s.Room() {
		s.Release()
	}
	s.ids = append(s.ids, ids...)
}

// Release gives up the text's pages. It may be read again.
func (s *Sequence) Release() {
	for at := range s.tables {
		s.releaseBefore(at, len(s.tables[at].pages))
	}
	s.read, s.tables, s.keys, s.offered = 0, nil, nil, 0
}

// The last pages go first, so that the beginning of a text, which more others share, is forgotten last.
func (s *Sequence) releaseBefore(at, end int) {
	t := &s.tables[at]
	for i := min(end, len(t.pages)) - 1; i >= t.first; i-- {
		s.network.pools[at].release(t.pages[i])
		t.pages[i] = noPage
	}
	t.first = max(t.first, end)
}

func (s *Sequence) tableOf(at int) *table {
	if s.tables == nil {
		s.tables = make([]table, len(s.network.pools))
	}
	return &s.tables[at]
}

// Reserve takes pages for the whole text, but in layers with a window only for its next so many tokens.
func (s *Sequence) Reserve(count int) error {
	for at, p := range s.network.pools {
		t, end := s.tableOf(at), len(s.ids)
		if p.window > 0 {
			end = s.read + count
		}
		missing := pagesFor(end) - len(t.pages)
		if err := s.network.provide(at, missing); err != nil {
			return err
		}
		for range missing {
			t.pages = append(t.pages, p.take())
		}
	}
	return nil
}

// Settle cuts the text to that length, of which it will never take back a token. Other texts may then share its pages.
func (s *Sequence) Settle(length int) {
	s.ids, s.read = s.ids[:length], min(s.read, length)
	for ; s.offered < s.read/pageTokens; s.offered++ {
		for at, p := range s.network.pools {
			p.publish(s.tables[at].pages[s.offered], s.keyOf(s.offered))
		}
	}
	for at := range s.tables {
		s.releaseBefore(at, s.network.pools[at].firstSeen(s.read))
	}
}

func (s *Sequence) keyOf(place int) key {
	for i := len(s.keys); i <= place; i++ {
		var before key
		if i > 0 {
			before = s.keys[i-1]
		} else {
			binary.PutVarint(before[:], int64(len(s.ids)+s.Room())) // the next turning point
		}
		text, _ := binary.Append(before[:], binary.LittleEndian, s.ids[i*pageTokens:][:pageTokens]) // fails for no slice of int32
		s.keys = append(s.keys, sha256.Sum256(text))
	}
	return s.keys[place]
}

// Reuse takes from the cache as many as it can of the tokens before that position, and returns their number.
func (s *Sequence) Reuse(before int) int {
	pools, start := s.network.pools, s.read/pageTokens
	end, present := start, make([]int, len(pools)) // each pool has the pages from there on
	for i := start; i < before/pageTokens; i++ {
		usable := true
		for at, p := range pools {
			if _, known := p.index[s.keyOf(i)]; !known {
				if present[at] = i + 1; p.window == 0 {
					before = 0 // no later page can make up for it
				}
			}
			usable = usable && present[at] <= p.firstSeen((i+1)*pageTokens)
		}
		if usable {
			end = i + 1
		}
	}
	if end == start {
		return 0
	}
	for at, p := range pools {
		t := s.tableOf(at)
		s.releaseBefore(at, p.firstSeen(end*pageTokens))
		for len(t.pages) < end {
			t.pages = append(t.pages, noPage)
		}
		for i := max(start, t.first); i < end; i++ {
			own := t.pages[i]
			if t.pages[i] = p.share(s.keys[i]); own != noPage {
				p.release(own)
			}
		}
	}
	reused := end*pageTokens - s.read
	s.read, s.offered = end*pageTokens, end
	return reused
}

// Awaits reports whether the other text has yet to read this one's next page, which ends before that position.
func (s *Sequence) Awaits(other *Sequence, before int) bool {
	next := s.read / pageTokens
	end := (next + 1) * pageTokens
	return end <= before && other.read < end && end <= len(other.ids) && s.keyOf(next) == other.keyOf(next)
}
