package train

import (
	"encoding/binary"
	"slices"
)

// traffic moves one layer's rows between the ranks that routed them and those that hold their experts. However the
// routes fall, no row is dropped or padded.
type traffic struct {
	team     Team
	rowBytes int
	placed   []int // the expert in each slot

	// What announce found out.
	arriving int   // rows for this rank's experts
	loads    []int // each slot's rows, from all ranks
	// At home, rows are packed by expert and travel by slot. Away, they travel by rank and are taken by slot.
	home, away terminal
}

// terminal is one end of the rows' trip, where they change order.
type terminal struct {
	wire  []byte // the rows as they travel
	sizes []int  // their bytes for each rank
	runs  []run
	own   []run // those of this rank's rows for its own experts, which need no wire
}

// run is the bytes that one rank has for one expert.
type run struct{ onWire, inMatrix, size int }

// lay puts the runs on the wire, for each rank in turn.
func (t *terminal) lay(runsOf [][]run, ownRank int) {
	t.sizes, t.runs, t.own = make([]int, len(runsOf)), t.runs[:0], runsOf[ownRank]
	var total int
	for rank, runs := range runsOf {
		if rank == ownRank {
			continue
		}
		for _, r := range runs {
			r.onWire, total = total, total+r.size
			t.sizes[rank] += r.size
			t.runs = append(t.runs, r)
		}
	}
	t.wire = slices.Grow(t.wire[:0], total)[:total]
}

// announce tells the other ranks how many rows, as U32, this one has for each expert. It returns where each of this
// rank's slots will find its rows, and then their number.
func (t *traffic) announce(counts []byte) (offsets []int32, _ error) {
	ranks, experts := t.team.Size(), len(t.placed)
	all := make([]byte, ranks*len(counts))
	if err := t.team.agreeOn(visiting, "counts"); err != nil {
		return nil, err
	}
	if err := t.team.Comm.AllGather(all, counts); err != nil {
		return nil, err
	}
	rowsOf := func(rank, expert int) int { return int(binary.LittleEndian.Uint32(all[4*(rank*experts+expert):])) }

	packed, end := make([]run, experts), 0
	for expert := range packed {
		packed[expert] = run{inMatrix: end, size: rowsOf(t.team.rank(), expert) * t.rowBytes}
		end += packed[expert].size
	}
	to, from := make([][]run, ranks), make([][]run, ranks)
	t.loads, offsets = make([]int, experts), []int32{0}
	var arrived int
	for holder := range ranks {
		for slot, end := t.team.shareOf(holder, experts); slot < end; slot++ {
			to[holder] = append(to[holder], packed[t.placed[slot]])
			for sender := range ranks {
				rows := rowsOf(sender, t.placed[slot])
				if t.loads[slot] += rows; holder == t.team.rank() {
					from[sender] = append(from[sender], run{inMatrix: arrived * t.rowBytes, size: rows * t.rowBytes})
					arrived += rows
				}
			}
			if holder == t.team.rank() {
				offsets = append(offsets, int32(arrived))
			}
		}
	}
	t.arriving = arrived
	t.home.lay(to, t.team.rank())
	t.away.lay(from, t.team.rank())
	return offsets, nil
}

// fetch fills the rows for this rank's experts from every rank's packed rows.
func (t *traffic) fetch(rows, packed []byte) error {
	return t.move("there", rows, packed, &t.away, &t.home)
}

// sendBack is the inverse of fetch.
func (t *traffic) sendBack(packed, rows []byte) error {
	return t.move("back", packed, rows, &t.home, &t.away)
}

func (t *traffic) move(way string, dst, src []byte, to, from *terminal) error {
	for _, r := range from.runs {
		copy(from.wire[r.onWire:], src[r.inMatrix:][:r.size])
	}
	for slot, r := range from.own {
		copy(dst[to.own[slot].inMatrix:], src[r.inMatrix:][:r.size])
	}
	if err := t.team.agreeOn(visiting, way); err != nil {
		return err
	}
	if err := t.team.Comm.AllToAllRagged(to.wire, from.wire, to.sizes, from.sizes); err != nil {
		return err
	}
	for _, r := range to.runs {
		copy(dst[r.inMatrix:], to.wire[r.onWire:][:r.size])
	}
	return nil
}
