// Package comm is how replicas exchange bytes: the interface that the transport within a process and MPI both
// implement, and the check that replicas agree on what they are about to exchange.
package comm

import (
	"errors"
	"time"

	"github.com/scoria-ml/scoria/internal/abi"
)

// DefaultTimeout is how long a rank waits for the others, unless the user sets another limit.
const DefaultTimeout = 5 * time.Minute

// The kinds of error that a rank gets because of another.
var (
	ErrAborted = errors.New("another replica failed")
	ErrTimeout = errors.New("timed out waiting for the other replicas")
)

// Comm is one rank's end of a group. It serves one goroutine at a time, but for Abort.
//
// Every rank of the group must make the same calls in the same order, with buffers of matching sizes. A transport may
// trust in that, so call [Agree] first, once the buffers are ready. A call returns when dst is filled and src is free
// again. The two do not overlap, except as AllReduce allows, and either may be empty or longer than 2^31 bytes.
//
// A call that has waited for the transport's time limit fails with [ErrTimeout], and aborts.
type Comm interface {
	// Rank lies in [0, Size).
	Rank() int
	Size() int

	// AllReduce combines the ranks' src element by element, as [Reduce] does, but for the order of a sum or product of
	// F32 or F64. Every rank gets the same bits, on every run. dst may be src itself.
	AllReduce(dst, src []byte, dtype abi.DType, op abi.Combiner) error
	// ReduceScatter cuts AllReduce's result into Size equal parts, and leaves this rank's in dst.
	ReduceScatter(dst, src []byte, dtype abi.DType, op abi.Combiner) error
	// AllGather joins the ranks' src in their order.
	AllGather(dst, src []byte) error
	// AllToAll cuts src and dst into Size equal parts. Part j of rank i's src becomes part i of rank j's dst.
	AllToAll(dst, src []byte) error
	// AllToAllRagged is AllToAll with parts of the given numbers of bytes, which lie back to back from the start of
	// each buffer. Rank i's srcSizes[j] is rank j's dstSizes[i].
	AllToAllRagged(dst, src []byte, dstSizes, srcSizes []int) error

	// Split returns this rank's end of the one group that lists it, in which its rank is its place in that list. The
	// groups name each rank once, and every rank passes the same ones. The transport owns the result, and returns
	// it again at no cost.
	Split(groups [][]int) (Comm, error)

	// Abort makes the waiting and all later calls fail, on every rank of the world that this group is part of. They
	// return [Aborted] of the first cause.
	Abort(cause error)
}
