package train

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/oa"
)

// Each rank has a fixed share of a layer's slots, and a slot holds one expert. A young router sends most rows to a few
// experts, and every layer waits for its busiest rank, so experts trade slots to even the ranks out. Where an expert lies
// changes no result, and a checkpoint has them in their own order.

// trade swaps the experts in two slots, of two ranks.
type trade struct{ ranks, slots [2]int }

// tradesFor pairs the busiest rank with the idlest, and so on inwards, and returns each pair's best trade. The loads are
// rows for each slot.
func (team Team) tradesFor(loads []int) (trades []trade) {
	totals, ranks := make([]int, team.Size()), []int{}
	var mean float64
	for rank := range totals {
		first, end := team.shareOf(rank, len(loads))
		for _, load := range loads[first:end] {
			totals[rank] += load
		}
		if mean += float64(totals[rank]) / float64(team.Size()); first < end {
			ranks = append(ranks, rank)
		}
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return totals[b] - totals[a] })
	// A smaller gain may be one batch's noise, or not pay for the move.
	leastGain := int(max(mean/50, 2*math.Sqrt(mean)))
	for i, busy := range ranks[:len(ranks)/2] {
		idle := ranks[len(ranks)-1-i]
		best, bestGain := trade{ranks: [2]int{busy, idle}}, leastGain
		for heavy, end := team.shareOf(busy, len(loads)); heavy < end; heavy++ {
			for light, end := team.shareOf(idle, len(loads)); light < end && loads[heavy] > bestGain; light++ {
				moved := loads[heavy] - loads[light]
				if gain := min(moved, totals[busy]-totals[idle]-moved); gain > bestGain {
					best.slots, bestGain = [2]int{heavy, light}, gain
				}
			}
		}
		if bestGain > leastGain {
			trades = append(trades, best)
		}
	}
	return trades
}

// spreadNames lists a layer's matrices in the state that have a slice for each of the rank's slots.
func (t *Trainer) spreadNames(state tensors, layer int) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(state)), func(name string) bool {
		return !t.team.spreads(name) || !strings.Contains(name, fmt.Sprintf("blocks.%d.", layer))
	})
}

// evenOut moves experts, with their optimiser state, by the loads of the step that has just ended.
func (t *Trainer) evenOut() error {
	for layer, b := range t.blocks {
		trades := t.team.tradesFor(b.shard.traffic.loads)
		if len(trades) == 0 {
			continue
		}
		if err := inference(func() error { return t.moveExperts(layer, trades) }); err != nil {
			return err
		}
		for _, tr := range trades {
			placed := b.shard.traffic.placed
			placed[tr.slots[0]], placed[tr.slots[1]] = placed[tr.slots[1]], placed[tr.slots[0]]
		}
	}
	return nil
}

func (t *Trainer) moveExperts(layer int, trades []trade) error {
	first, _ := t.team.share(t.config.Experts)
	var parts []*oa.Matrix
	var leaving []byte
	sizes := make([]int, t.team.Size())
	for _, tr := range trades {
		side := slices.Index(tr.ranks[:], t.team.rank())
		if side < 0 {
			continue
		}
		state, slot := t.stateWith(nil), tr.slots[side]-first
		for _, name := range t.spreadNames(state, layer) {
			part := state[name].Narrow(0, slot, slot+1)
			data, err := part.Bytes()
			if err != nil {
				return err
			}
			parts, leaving = append(parts, part), append(leaving, data...)
		}
		sizes[tr.ranks[1-side]] = len(leaving)
	}
	arriving := make([]byte, len(leaving))
	if err := t.team.agreeOn("moving experts", fmt.Sprint(trades)); err != nil {
		return err
	}
	if err := t.team.Comm.AllToAllRagged(arriving, leaving, sizes, sizes); err != nil {
		return err
	}
	for _, part := range parts {
		values, err := oa.FromBytes(t.engine, oa.F32, part.Shape(), arriving[:bytesOf(part)])
		if err := cmp.Or(err, part.CopyFrom(values)); err != nil {
			return err
		}
		arriving = arriving[bytesOf(part):]
	}
	return nil
}

// collectExperts replaces the spread parts of the leader's state with whole ones, on the host engine.
func (t *Trainer) collectExperts(host *oa.Engine, state tensors) (err error) {
	for layer, b := range t.blocks {
		for _, name := range t.spreadNames(state, layer) {
			if state[name], err = t.collect(host, state[name], b.shard.traffic.placed); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *Trainer) collect(host *oa.Engine, own *oa.Matrix, placed []int) (*oa.Matrix, error) {
	team := t.team
	part, err := own.Bytes()
	if err != nil {
		return nil, err
	}
	shape := []int{len(placed), own.Size(1), own.Size(2)}
	expertBytes := shape[1] * shape[2] * oa.F32.Size()
	sent, received := make([]int, team.Size()), make([]int, team.Size())
	sent[0] = len(part)
	var bySlot []byte
	if team.Leads() {
		bySlot = make([]byte, len(placed)*expertBytes)
		for rank := range received {
			first, end := team.shareOf(rank, len(placed))
			received[rank] = (end - first) * expertBytes
		}
	}
	if err := team.agreeOn("saving"); err != nil {
		return nil, err
	}
	if err := team.Comm.AllToAllRagged(bySlot, part, received, sent); err != nil || !team.Leads() {
		return nil, err
	}
	whole := make([]byte, len(bySlot))
	for slot, expert := range placed {
		copy(whole[expert*expertBytes:], bySlot[slot*expertBytes:][:expertBytes])
	}
	return oa.FromBytes(host, oa.F32, shape, whole)
}

func bytesOf(m *oa.Matrix) int { return m.NumElements() * m.DType().Size() }
