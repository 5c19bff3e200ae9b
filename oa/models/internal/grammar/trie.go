package grammar

import (
	"slices"
	"strings"
)

// trie holds texts by their bytes. Node 0 is the root, and a node's children lie together.
type trie struct {
	nodes  []trieNode
	labels string  // the byte that leads to each node
	sorted []int32 // the texts' indices
}

type trieNode struct {
	first, end int32 // its children
	from, to   int32 // the texts that end here, in sorted
}

func newTrie(texts []string, withEmpty bool) *trie {
	t := &trie{nodes: make([]trieNode, 1, 2*len(texts)+1), sorted: make([]int32, 0, len(texts))}
	for i, text := range texts {
		if text != "" || withEmpty {
			t.sorted = append(t.sorted, int32(i))
		}
	}
	slices.SortFunc(t.sorted, func(a, b int32) int { return strings.Compare(texts[a], texts[b]) })
	labels := []byte{0}
	// Until its turn comes, a node has all the texts that pass through it.
	t.nodes[0].to = int32(len(t.sorted))
	type turn struct{ node, depth int32 }
	for todo := []turn{{}}; len(todo) > 0; {
		at, depth := todo[len(todo)-1].node, todo[len(todo)-1].depth
		todo = todo[:len(todo)-1]
		n, end := t.nodes[at], t.nodes[at].to
		for n.to = n.from; n.to < end && len(texts[t.sorted[n.to]]) == int(depth); {
			n.to++
		}
		n.first = int32(len(t.nodes))
		for i := n.to; i < end; i++ {
			if b := texts[t.sorted[i]][depth]; i == n.to || b != labels[len(labels)-1] {
				t.nodes, labels = append(t.nodes, trieNode{from: i}), append(labels, b)
			}
			t.nodes[len(t.nodes)-1].to = i + 1
		}
		n.end = int32(len(t.nodes))
		for child := n.end - 1; child >= n.first; child-- { // so that a walk in depth reads memory in order
			todo = append(todo, turn{child, depth + 1})
		}
		t.nodes[at] = n
	}
	t.labels = string(labels)
	return t
}

func (t *trie) bytes() int { return 17*cap(t.nodes) + 4*cap(t.sorted) }

func (t *trie) endingAt(node int32) []int32 { return t.sorted[t.nodes[node].from:t.nodes[node].to] }

func (t *trie) labelsBelow(node int32) string { return t.labels[t.nodes[node].first:t.nodes[node].end] }

func (t *trie) child(node int32, b byte) (int32, bool) {
	i := strings.IndexByte(t.labelsBelow(node), b)
	return t.nodes[node].first + int32(i), i >= 0
}
