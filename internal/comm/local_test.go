package comm

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/internal/abi"
)

func onEachLocal(size int, limit time.Duration, f func(Comm)) {
	var group sync.WaitGroup
	for _, c := range NewLocal(size, limit) {
		group.Go(func() { f(c) })
	}
	group.Wait()
}

func TestLocalReducesInPlaceAndSendsRaggedParts(t *testing.T) {
	onEachLocal(3, 0, func(c Comm) {
		rank := c.Rank()
		for _, count := range []int{0, 2, 3001} {
			data := bytes.Repeat([]byte{byte(1 << rank)}, count)
			if err := c.AllReduce(data, data, abi.U8, abi.Add); err != nil || bytes.Count(data, []byte{7}) != count {
				t.Errorf("rank %d, %d elements: %v", rank, count, err)
			}
		}
		// Rank i sends rank j the byte 10i+j, j times.
		src, dst := []byte{byte(10*rank + 1), byte(10*rank + 2), byte(10*rank + 2)}, make([]byte, 3*rank)
		err := c.AllToAllRagged(dst, src, []int{rank, rank, rank}, []int{0, 1, 2})
		if want := [][]byte{{}, {1, 11, 21}, {2, 2, 12, 12, 22, 22}}[rank]; err != nil || !slices.Equal(dst, want) {
			t.Errorf("rank %d got %v, %v, want %v", rank, dst, err, want)
		}
	})
}

func TestLocalAbortReachesEveryGroup(t *testing.T) {
	onEachLocal(4, 0, func(c Comm) {
		group, err := c.Split([][]int{{0, 1}, {3, 2}})
		if err != nil {
			t.Error(err)
			return
		}
		if c.Rank() == 3 {
			time.Sleep(time.Millisecond)
			group.Abort(errors.New("the cause"))
		}
		for err == nil {
			err = group.AllGather(make([]byte, 2), []byte{0})
		}
		if !errors.Is(err, ErrAborted) || err.Error() != Aborted(3, "the cause").Error() {
			t.Errorf("rank %d got %v", c.Rank(), err)
		}
	})
}

func TestALocalCallThatRacesItsTimeLimitEndsAlikeOnAllRanks(t *testing.T) {
	for limit := range time.Duration(200) {
		var done [3]int
		onEachLocal(len(done), (limit+1)*100, func(c Comm) {
			for data := []byte{1}; done[c.Rank()] < 20 && c.AllReduce(data, data, abi.U8, abi.Max) == nil; {
				done[c.Rank()]++
			}
		})
		if done[0] != done[1] || done[1] != done[2] {
			t.Fatalf("the ranks finished %v calls", done)
		}
	}
}
