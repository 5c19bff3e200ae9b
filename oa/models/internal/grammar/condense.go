package grammar

import "github.com/scoria-ml/scoria/oa/models/internal/work"

// What a [Broad] lexer's Alike may have for a byte, in place of another that stands for it.
const (
	Refused  = 0 // no state takes it
	Verbatim = 1 // it stands for itself, and so does every byte after it
)

// condensed returns the trie of the tokens with each byte replaced as alike says. For a pattern of a few classes that is a
// small part of the whole, and so the many states of a counted repetition are each surveyed quickly.
func (v *Vocabulary) condensed(alike string, budget *work.Budget) *trie {
	if alike == "" {
		return v.trie
	}
	if t, found := v.tries.Get(alike); found {
		return t
	}
	c := &condenser{from: v.trie, alike: alike, labels: []byte{0}, trie: &trie{nodes: make([]trieNode, 1)}}
	c.merge(0, []int32{0}, 0, false)
	budget.Spend(2 * len(c.sorted) / nodesPerStep)
	c.trie.labels = string(c.labels)
	v.tries.Put(alike, c.trie, c.bytes())
	return c.trie
}

type condenser struct {
	*trie
	from    *trie
	alike   string
	labels  []byte
	buckets []*[256][]int32 // by depth, then by label
}

// merge fills a node from those that it stands for.
func (c *condenser) merge(node int32, originals []int32, depth int, verbatim bool) {
	if depth == len(c.buckets) {
		c.buckets = append(c.buckets, new([256][]int32))
	}
	buckets, n := c.buckets[depth], trieNode{first: int32(len(c.nodes)), from: int32(len(c.sorted))}
	for _, original := range originals {
		o := &c.from.nodes[original]
		c.sorted = append(c.sorted, c.from.endingAt(original)...)
		for child := o.first; child < o.end; child++ {
			label := c.from.labels[child]
			if standIn := c.alike[label]; !verbatim && standIn == Refused {
				continue
			} else if !verbatim && standIn != Verbatim {
				label = standIn
			}
			if len(buckets[label]) == 0 {
				c.nodes, c.labels = append(c.nodes, trieNode{}), append(c.labels, label)
			}
			buckets[label] = append(buckets[label], child)
		}
	}
	n.end, n.to = int32(len(c.nodes)), int32(len(c.sorted))
	c.nodes[node] = n
	for child := n.first; child < n.end; child++ {
		label := c.labels[child]
		c.merge(child, buckets[label], depth+1, verbatim || c.alike[label] == Verbatim)
		buckets[label] = buckets[label][:0]
	}
}
