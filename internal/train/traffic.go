package train

import (
	"encoding/binary"
	"slices"
)

// traffic moves one layer's rows between the ranks that routed them and those that hold their experts. However the
// routes fall, no row is dropped or padded.
type traffic struct {
	team              Team
	experts, rowBytes int

	// What announce found out.
	sent, received []int // bytes, for each rank
	arriving       int   // rows
	runs           []run

	byRank []byte // the arriving rows as they travel: by rank, then expert
}

// run is the bytes that one rank sends to one expert. The experts take them by expert, then rank.
type run struct{ byRank, byExpert, size int }

// announce tells the other ranks how many rows, as U32, this one has for each expert. It returns where each of this
// rank's experts will find its rows.
func (t *traffic) announce(counts []byte) (offsets []int32, _ error) {
	ranks := t.team.Size()
	all := make([]byte, ranks*len(counts))
	if err := t.team.agreeOn(visiting, "counts"); err != nil {
		return nil, err
	}
	if err := t.team.Comm.AllGather(all, counts); err != nil {
		return nil, err
	}
	sizeOf := func(rank, expert int) int {
		return t.rowBytes * int(binary.LittleEndian.Uint32(all[4*(rank*t.experts+expert):]))
	}
	t.sent, t.received = make([]int, ranks), make([]int, ranks)
	first, end := t.team.share(t.experts)
	next := make([]int, ranks) // where each rank's next run lies in byRank
	var total int
	for rank := range ranks {
		for expert, stop := t.team.shareOf(rank, t.experts); expert < stop; expert++ {
			t.sent[rank] += sizeOf(t.team.rank(), expert)
		}
		for expert := first; expert < end; expert++ {
			t.received[rank] += sizeOf(rank, expert)
		}
		next[rank], total = total, total+t.received[rank]
	}
	t.arriving, t.byRank, t.runs = total/t.rowBytes, slices.Grow(t.byRank[:0], total)[:total], t.runs[:0]

	offsets, placed := []int32{0}, 0
	for expert := first; expert < end; expert++ {
		for rank := range ranks {
			size := sizeOf(rank, expert)
			t.runs = append(t.runs, run{next[rank], placed, size})
			next[rank], placed = next[rank]+size, placed+size
		}
		offsets = append(offsets, int32(placed/t.rowBytes))
	}
	return offsets, nil
}

// fetch fills the rows for this rank's experts from every rank's packed rows.
func (t *traffic) fetch(rows, packed []byte) error {
	if err := t.team.agreeOn(visiting, "there"); err != nil {
		return err
	}
	if err := t.team.Comm.AllToAllRagged(t.byRank, packed, t.received, t.sent); err != nil {
		return err
	}
	for _, r := range t.runs {
		copy(rows[r.byExpert:], t.byRank[r.byRank:][:r.size])
	}
	return nil
}

// sendBack is the inverse of fetch.
func (t *traffic) sendBack(packed, rows []byte) error {
	for _, r := range t.runs {
		copy(t.byRank[r.byRank:], rows[r.byExpert:][:r.size])
	}
	if err := t.team.agreeOn(visiting, "back"); err != nil {
		return err
	}
	return t.team.Comm.AllToAllRagged(packed, t.byRank, t.sent, t.received)
}
