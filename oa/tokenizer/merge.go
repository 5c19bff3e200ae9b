package tokenizer

// mergeTable says which neighbours merge, how early, and into what.
type mergeTable map[uint64]merge

type merge struct{ rank, id int32 }

func pairKey(left, right int32) uint64 { return uint64(uint32(left))<<32 | uint64(uint32(right)) }

// merger merges a word of n tokens in n log n steps, with a linked list of the tokens and a heap of the pairs.
type merger struct {
	links []link
	queue []candidate
}

type link struct{ previous, next int }

// candidate is a merge of the token at a position with its successor. Either may have changed since it was queued.
type candidate struct {
	merge
	position int
}

func (c candidate) precedes(other candidate) bool {
	return c.rank < other.rank || c.rank == other.rank && c.position < other.position
}

// apply merges ids in place, and returns how many are left.
func (m *merger) apply(table mergeTable, ids []int32) int {
	m.links, m.queue = m.links[:0], m.queue[:0]
	for i := range ids {
		m.links = append(m.links, link{i - 1, i + 1})
		m.offer(table, ids, i)
	}
	for len(m.queue) > 0 {
		best := m.pop()
		left := best.position
		if current, ok := m.mergeAt(table, ids, left); !ok || current != best.merge {
			continue
		}
		right := m.links[left].next
		ids[left], ids[right] = best.id, noToken
		next := m.links[right].next
		m.links[left].next = next
		if next < len(ids) {
			m.links[next].previous = left
		}
		m.offer(table, ids, m.links[left].previous)
		m.offer(table, ids, left)
	}
	count := 0
	for i := 0; i < len(ids); i = m.links[i].next {
		ids[count] = ids[i]
		count++
	}
	return count
}

func (m *merger) mergeAt(table mergeTable, ids []int32, left int) (merge, bool) {
	if left < 0 || ids[left] == noToken || m.links[left].next == len(ids) {
		return merge{}, false
	}
	found, ok := table[pairKey(ids[left], ids[m.links[left].next])]
	return found, ok
}

// offer and pop keep the heap by hand, because container/heap would allocate for each candidate.
func (m *merger) offer(table mergeTable, ids []int32, left int) {
	found, ok := m.mergeAt(table, ids, left)
	if !ok {
		return
	}
	q := append(m.queue, candidate{found, left})
	for i := len(q) - 1; i > 0 && q[i].precedes(q[(i-1)/2]); i = (i - 1) / 2 {
		q[i], q[(i-1)/2] = q[(i-1)/2], q[i]
	}
	m.queue = q
}

func (m *merger) pop() candidate {
	q, last := m.queue, len(m.queue)-1
	best := q[0]
	q[0], q = q[last], q[:last]
	for i, child := 0, 1; child < len(q); i, child = child, 2*child+1 {
		if child+1 < len(q) && q[child+1].precedes(q[child]) {
			child++
		}
		if !q[child].precedes(q[i]) {
			break
		}
		q[i], q[child] = q[child], q[i]
	}
	m.queue = q
	return best
}
