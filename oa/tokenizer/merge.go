package tokenizer

import "slices"

// mergeTable says which neighbours merge, how early, and into what.
type mergeTable map[uint64]merge

type merge struct{ rank, id int32 }

func pairKey(left, right int32) uint64 { return uint64(uint32(left))<<32 | uint64(uint32(right)) }

// mergeRule says whether the neighbours at left and right merge. The positions are those of the word's first tokens,
// and the right one reaches to end.
type mergeRule func(left, right, end int32) (merge, bool)

// merger merges a word of n tokens in n log n steps, with a linked list of the tokens and a heap of the pairs.
type merger struct {
	links []link
	queue []candidate
}

type link struct{ previous, next int32 }

// candidate is a merge of the token at a position with its successor: its rank, then the position. Either token may have
// changed since it was queued.
type candidate int64

// apply merges ids in place, and returns how many are left.
func (m *merger) apply(ids []int32, rule mergeRule) int {
	n := int32(len(ids))
	at := func(left int32) (merge, bool) {
		if left < 0 || ids[left] == noToken || m.links[left].next == n {
			return merge{}, false
		}
		right := m.links[left].next
		return rule(left, right, m.links[right].next)
	}
	offer := func(left int32) {
		if found, ok := at(left); ok {
			m.push(candidate(found.rank)<<32 | candidate(left))
		}
	}
	m.links, m.queue = slices.Grow(m.links[:0], len(ids)), slices.Grow(m.queue[:0], len(ids))
	for i := range n {
		m.links = append(m.links, link{i - 1, i + 1})
	}
	for i := range n {
		offer(i)
	}
	for len(m.queue) > 0 {
		best := m.pop()
		left := int32(best)
		current, ok := at(left)
		if !ok || current.rank != int32(best>>32) {
			continue
		}
		right := m.links[left].next
		ids[left], ids[right] = current.id, noToken
		next := m.links[right].next
		m.links[left].next = next
		if next < n {
			m.links[next].previous = left
		}
		offer(m.links[left].previous)
		offer(left)
	}
	count := 0
	for i := int32(0); i < n; i = m.links[i].next {
		ids[count] = ids[i]
		count++
	}
	return count
}

// push and pop keep the heap by hand, because container/heap would allocate for each candidate.
func (m *merger) push(c candidate) {
	q := append(m.queue, c)
	for i := len(q) - 1; i > 0 && q[i] < q[(i-1)/2]; i = (i - 1) / 2 {
		q[i], q[(i-1)/2] = q[(i-1)/2], q[i]
	}
	m.queue = q
}

func (m *merger) pop() candidate {
	q, last := m.queue, len(m.queue)-1
	best := q[0]
	q[0], q = q[last], q[:last]
	for i, child := 0, 1; child < len(q); i, child = child, 2*child+1 {
		if child+1 < len(q) && q[child+1] < q[child] {
			child++
		}
		if q[child] >= q[i] {
			break
		}
		q[i], q[child] = q[child], q[i]
	}
	m.queue = q
	return best
}
