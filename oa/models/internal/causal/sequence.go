package causal

import (
	"cmp"
	"context"
	"math/bits"
	"slices"

	"github.com/scoria-ml/scoria/oa"
)

// A store's capacity doubles from the first to the second, so that few sizes are ever traced. From there the memory
// matters more, and it grows in four steps to each doubling.
const leastCapacity, largeCapacity = 128, 1024

const (
	// New stores have room for so many more tokens, so that an answer seldom begins with a copy.
	headroom = 63
	// The engine would keep outgrown stores for reuse. Past this many bytes they go back to the system.
	mostOutgrown = 16 << 20
)

// capacityFor returns the next size above that length.
func capacityFor(length int) int {
	if length < largeCapacity {
		return max(leastCapacity, 1<<bits.Len(uint(length)))
	}
	step := 1 << (bits.Len(uint(length)) - 3)
	return (length/step + 1) * step
}

// Sequence is one text in progress. Its methods must run in a Scope, and after an error it is good only for Close.
// The caller keeps it within the network's context.
type Sequence struct {
	network *Network
	needs
	ids    []int32
	stores []*oa.Matrix
	room   int // the stores need not grow until the text is longer
}

// NewSequence starts an empty text.
func (n *Network) NewSequence() *Sequence { return &Sequence{network: n} }

// Close frees the cache.
func (s *Sequence) Close() {
	for _, store := range s.stores {
		_ = store.Close()
	}
}

// IDs returns the text so far, which the caller must not change.
func (s *Sequence) IDs() []int32 { return s.ids }

// Append adds tokens, at least one, and returns the logits [last, vocabulary] that follow each of the last few.
func (s *Sequence) Append(ctx context.Context, ids []int32, last int) (_ *oa.Matrix, err error) {
	if len(s.ids) == 0 {
		if s.needs, err = s.network.needs(ctx); err != nil {
			return nil, err
		}
	}
	start := len(s.ids)
	s.ids = append(s.ids, ids...)
	if slices.ContainsFunc(s.turningPoints, func(at int32) bool { return start <= int(at) && int(at) < len(s.ids) }) {
		start = 0
	}
	if err := s.reserve(); err != nil {
		return nil, err
	}
	var logits []*oa.Matrix
	for ; start < len(s.ids); start += s.network.chunk {
		end := min(start+s.network.chunk, len(s.ids))
		part, err := inference(func() ([]*oa.Matrix, error) { return s.read(ctx, start, end, len(s.ids)-last) })
		if err != nil {
			return nil, err
		}
		if end > len(s.ids)-last {
			logits = append(logits, part...)
			continue
		}
		for _, unwanted := range part {
			_ = unwanted.Close()
		}
	}
	if len(logits) == 1 {
		return logits[0], nil
	}
	return oa.Concat(logits, 0)
}

// read passes positions start to end-1 through the model, and returns the logits of those from firstWanted on.
func (s *Sequence) read(ctx context.Context, start, end, firstWanted int) ([]*oa.Matrix, error) {
	n, time := s.network, end-start
	values := make([]int32, 3*time)
	var places []int32
	for i := range time {
		values[i], values[time+i], values[2*time+i] = s.ids[start+i], int32(start+i), int32(len(s.ids))
		// A whole chunk always gives its last logits, so that one trace and one arena serve every chunk of a prompt.
		if start+i >= firstWanted || i == n.chunk-1 {
			places = append(places, int32(i))
		}
	}
	piece, wanted := oa.Chain(oa.FromSlice(n.engine, []int{3, time}, values)), oa.Chain(oa.FromSlice(n.engine, []int{len(places)}, places))
	in := append([]*oa.Matrix{piece, wanted}, s.stores...)
	switch time {
	case 1:
		return s.step.Run(ctx, in...)
	case n.chunk:
		plan := s.borrow(s.stores)
		defer s.giveBack(plan)
		return plan.Run(ctx, in...)
	}
	// Any other length seldom comes twice, and tracing it costs more than fusion saves.
	return oa.Scope(func() ([]*oa.Matrix, error) {
		return n.read(piece, wanted, &cache{context: n.Context, layers: s.layers, stores: s.stores, length: end, ctx: ctx})
	})
}

// reserve makes room for the whole text. A layer with a window never needs more than that and a chunk.
func (s *Sequence) reserve() error {
	if len(s.ids) <= s.room {
		return nil
	}
	n := s.network
	s.room = capacityFor(len(s.ids) + headroom)
	// At a new peak, what shorter texts left in the engine's cache is of no use, and would only add to it.
	if int64(s.room) > n.longestRoom.Load() {
		n.longestRoom.Store(int64(s.room))
		if s.room > largeCapacity {
			if err := n.engine.ReleaseCache(); err != nil {
				return err
			}
		}
	}
	outgrown := 0
	if s.stores == nil {
		s.stores = make([]*oa.Matrix, len(s.layers))
	}
	for i, l := range s.layers {
		capacity, old := min(s.room, n.Context), s.stores[i]
		if l.window > 0 {
			capacity = min(capacity, l.window+n.chunk)
		}
		if old.Size(1) == capacity {
			continue
		}
		larger, err := oa.FullOf(n.engine, n.cacheType, []int{2 * l.heads, capacity, l.width}, 0)
		if old != nil && err == nil {
			used := larger.Narrow(1, 0, old.Size(1))
			outgrown += old.ByteSize()
			err = cmp.Or(used.CopyFrom(old), used.Close(), old.Close())
		}
		if outgrown >= mostOutgrown && err == nil {
			outgrown, err = 0, n.engine.ReleaseCache()
		}
		if err != nil {
			return err
		}
		s.stores[i] = larger.Keep()
	}
	return nil
}
