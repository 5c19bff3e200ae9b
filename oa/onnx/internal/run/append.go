package run

import (
	"slices"
	"sync/atomic"
)

// Appended returns a sequence with one more item. The first to extend a sequence shares its array, so a loop that builds
// one takes linear time.
func (v *Value) Appended(item *Value) *Value {
	longer := SequenceOf(item.Elem, v.Items...)
	if longer.claimed = v.claimed; v.claimed == nil || !v.claimed.CompareAndSwap(int64(len(v.Items)), int64(len(v.Items)+1)) {
		longer.Items, longer.claimed = slices.Clip(v.Items), new(atomic.Int64)
		longer.claimed.Store(int64(len(v.Items) + 1))
	}
	longer.Items = append(longer.Items, item)
	return longer
}
