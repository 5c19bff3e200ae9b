package models

// tokenized is a text that waits for its vector.
type tokenized struct {
	ids    []int32
	result *Embedding
}

// queue holds texts at the index of their length. Its last list is never empty.
type queue [][]tokenized

func (q *queue) add(text tokenized) {
	for len(*q) <= len(text.ids) {
		*q = append(*q, nil)
	}
	(*q)[len(text.ids)] = append((*q)[len(text.ids)], text)
}

// take removes the longest text, and then again and again the longest that still fits in so many tokens. So equal
// lengths stay together, and short texts fill the gaps.
func (q *queue) take(room int) (batch []tokenized) {
	lists := *q
	for length := len(lists) - 1; length > 0; length = min(length, room) {
		if len(lists[length]) == 0 {
			length--
			continue
		}
		batch, lists[length] = append(batch, lists[length][0]), lists[length][1:]
		room -= length
	}
	for len(lists) > 0 && len(lists[len(lists)-1]) == 0 {
		lists = lists[:len(lists)-1]
	}
	*q = lists
	return batch
}
