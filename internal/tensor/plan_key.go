package tensor

import (
	"encoding/binary"
	"slices"
)

// fit says how closely a trace is tied to its inputs. A run takes the loosest that gives what a call would.
type fit uint8

const (
	byShape   fit = iota // the function sees dense stand-ins
	byLayout             // its stand-ins have the inputs' strides
	byStorage            // it closes over the inputs themselves, which overlap something that it writes
)

// inputAlignment is what the core assumes of the memory that it binds to a stand-in.
const inputAlignment = 16

// keyOf returns all that a trace depends on, but for its guards. It also returns the loosest fit that shows a function
// how these inputs are laid out.
func keyOf(inputs []*Tensor, fit fit) (_ string, faithful fit) {
	key := make([]byte, 0, 256)
	add := func(values ...int) {
		for _, value := range values {
			key = binary.AppendVarint(key, int64(value))
		}
	}
	grid, replica := placeOfCaller()
	add(int(fit), Flag(current().noGrad), Flag(Evaluating()), Flag(current().rounding), replica, len(grid))
	key = append(key, grid...)
	_, places := distinct(inputs)
	for i, t := range inputs {
		details, _ := t.describe()
		switch {
		case details.IsDense != 0:
		case details.Format != 0:
			faithful = byStorage
		default:
			faithful = max(faithful, byLayout)
		}
		add(details.Format * int(details.IsDense))
		add(places[i], int(t.engine.handle), int(t.dtype), int(details.RequiresGrad), int(details.IsLeaf), int(t.rank))
		add(t.Shape()...)
		switch {
		case fit == byStorage:
			// A byte offset does not tell apart the views within a quantised block.
			add(int(t.handle.Load())*Flag(details.RequiresGrad != 0 || details.Format != 0), int(details.Storage), details.ByteOffset)
			add(details.Strides[:]...)
		case fit == byLayout && details.IsDense == 0:
			add(details.ByteOffset % inputAlignment)
			add(details.Strides[:]...)
		case fit == byLayout:
			add(-1)
		}
	}
	return string(key), faithful
}

// distinct returns the tensors without repeats, and where each of the given ones is among them.
func distinct(tensors []*Tensor) (unique []*Tensor, places []int) {
	const fewest = 128 // for a map to beat a search
	unique, places = make([]*Tensor, 0, len(tensors)), make([]int, len(tensors))
	var known map[*Tensor]int // each place, plus one
	if len(tensors) >= fewest {
		known = make(map[*Tensor]int, len(tensors))
	}
	for i, t := range tensors {
		if places[i] = known[t] - 1; known == nil {
			places[i] = slices.Index(unique, t)
		}
		if places[i] < 0 {
			places[i], unique = len(unique), append(unique, t)
			if known != nil {
				known[t] = len(unique)
			}
		}
	}
	return unique, places
}
