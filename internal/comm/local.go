package comm

import (
	"fmt"
	"slices"
	"time"

	"github.com/scoria-ml/scoria/internal/abi"
)

// local is a rank's end of a group of goroutines, which read one another's buffers in place.
type local struct {
	group     *localGroup
	rank      int
	worldRank int
}

// NewLocal returns each rank's end of a new world within this process. A limit of zero or less is none.
func NewLocal(size int, limit time.Duration) []Comm {
	group := newLocalGroup(&localWorld{limit: limit, aborted: make(chan struct{})}, size)
	ends := make([]Comm, size)
	for rank := range ends {
		ends[rank] = &local{group, rank, rank}
	}
	return ends
}

func (l *local) Rank() int { return l.rank }
func (l *local) Size() int { return len(l.group.offers) }

func (l *local) Abort(cause error) { l.group.world.abort(Aborted(l.worldRank, cause.Error())) }

// with shows the other ranks this one's buffers, and calls f with theirs. All stay valid until every rank's f has ended.
func (l *local) with(mine offer, f func(offers []offer)) error {
	if err := l.group.enter(l.rank, l.worldRank, mine); err != nil {
		return err
	}
	f(l.group.offers)
	l.group.await()
	return nil
}

// Each rank reduces one stretch, always in the order of the ranks, and then copies the others.
func (l *local) AllReduce(dst, src []byte, dtype abi.DType, op abi.Combiner) error {
	count := len(dst) / dtype.Size()
	stretch := func(buffer []byte, rank int) []byte {
		return buffer[count*rank/l.Size()*dtype.Size() : count*(rank+1)/l.Size()*dtype.Size()]
	}
	return l.with(offer{dst: dst, src: src}, func(offers []offer) {
		parts := make([][]byte, len(offers))
		for rank, other := range offers {
			parts[rank] = stretch(other.src, l.rank)
		}
		Reduce(stretch(dst, l.rank), parts, dtype, op)
		l.group.await()
		for rank, other := range offers {
			if rank != l.rank {
				copy(stretch(dst, rank), stretch(other.dst, rank))
			}
		}
	})
}

func (l *local) ReduceScatter(dst, src []byte, dtype abi.DType, op abi.Combiner) error {
	return l.with(offer{src: src}, func(offers []offer) {
		parts := make([][]byte, len(offers))
		for rank, other := range offers {
			parts[rank] = other.src[l.rank*len(dst):][:len(dst)]
		}
		Reduce(dst, parts, dtype, op)
	})
}

func (l *local) AllGather(dst, src []byte) error {
	return l.collect(dst, offer{src: src}, func(other offer) []byte { return other.src })
}

func (l *local) AllToAll(dst, src []byte) error {
	size := len(src) / l.Size()
	return l.collect(dst, offer{src: src}, func(other offer) []byte { return other.src[l.rank*size:][:size] })
}

func (l *local) AllToAllRagged(dst, src []byte, _, srcSizes []int) error {
	return l.collect(dst, offer{src: src, sizes: srcSizes}, func(other offer) []byte {
		part := other.src
		for _, size := range other.sizes[:l.rank] {
			part = part[size:]
		}
		return part[:other.sizes[l.rank]]
	})
}

// collect fills dst with a part of each rank's offer.
func (l *local) collect(dst []byte, mine offer, part func(offer) []byte) error {
	return l.with(mine, func(offers []offer) {
		for _, other := range offers {
			dst = dst[copy(dst, part(other)):]
		}
	})
}

func (l *local) Split(groups [][]int) (Comm, error) {
	for _, members := range groups {
		if rank := slices.Index(members, l.rank); rank >= 0 {
			return &local{l.group.subgroup(members), rank, l.worldRank}, nil
		}
	}
	return nil, fmt.Errorf("%w: the groups %v do not name rank %d", abi.ErrArgument, groups, l.rank)
}
