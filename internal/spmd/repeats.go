package spmd

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// deviceSlack is how far apart different devices' floats may lie, as a share of the largest.
var deviceSlack = map[abi.DType]float64{abi.F16: 4e-3, abi.BF16: 3e-2, abi.F32: 1e-4, abi.F64: 1e-11}

// checkRepeats refuses a result that differs among replicas whose spec says that they have the same part. All replicas get
// the same answer. Usually they exchange only checksums.
func (p partition) checkRepeats(r *Replica, result int, part []byte) error {
	groups := p.mesh.Groups(p.repeated())
	if len(groups[0]) == 1 || len(part) == 0 {
		return nil
	}
	device := r.engine.Device()
	note := binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(part))
	note = binary.LittleEndian.AppendUint32(note, crc32.ChecksumIEEE([]byte(device.Name+device.Detail)))
	notes, err := r.gatherAll(note)
	if _, _, differ := firstDifference(groups, func(a, b int) bool { return bytes.Equal(notes[a][:4], notes[b][:4]) }); err != nil || !differ {
		return err
	}
	parts, err := r.gatherAll(part)
	if err != nil {
		return err
	}
	// A value may have passed through any replica's device.
	var slack float64
	if slices.ContainsFunc(notes, func(other []byte) bool { return !bytes.Equal(other[4:], note[4:]) }) {
		slack = deviceSlack[p.dtype]
	}
	if a, b, differ := firstDifference(groups, func(a, b int) bool { return sameValues(p.dtype, parts[a], parts[b], slack) }); differ {
		return tensor.Errorf(abi.ErrArgument, "the values differ",
			"replicas %d and %d must return the same, since the spec of result %d does not divide it between them: "+
				"combine it with Psum or Pmean, or name the mesh axis in its spec", a, b, result)
	}
	return nil
}

// gatherAll returns each replica's data, all of one length.
func (r *Replica) gatherAll(data []byte) ([][]byte, error) {
	all := make([]byte, len(data)*r.world.Size())
	err := r.world.AllGather(all, data)
	return slices.Collect(slices.Chunk(all, len(data))), err
}

func firstDifference(groups [][]int, same func(a, b int) bool) (a, b int, found bool) {
	for _, members := range groups {
		for _, other := range members[1:] {
			if !same(members[0], other) {
				return members[0], other, true
			}
		}
	}
	return 0, 0, false
}

func sameValues(dtype abi.DType, a, b []byte, slack float64) bool {
	if dtype < abi.F16 {
		return bytes.Equal(a, b)
	}
	var largest, gap float64
	for at := 0; at < len(a); at += dtype.Size() {
		x, y := tensor.Decode(dtype, a[at:]), tensor.Decode(dtype, b[at:])
		if math.Abs(x) <= math.MaxFloat64 {
			largest = max(largest, math.Abs(x))
		}
		if x != y && (!math.IsNaN(x) || !math.IsNaN(y)) {
			gap = max(gap, math.Abs(x-y))
		}
	}
	return gap <= slack*largest
}
