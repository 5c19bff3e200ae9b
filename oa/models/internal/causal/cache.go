package causal

import "github.com/scoria-ml/scoria/oa"

// The capacity doubles from here, so that few sizes are ever traced.
const leastCapacity = 128

// cache holds keys and values, in turn for each block. Each is [head, capacity, width], so that attention reads a
// head's past as one stretch of memory.
type cache []*oa.Matrix

func (c cache) capacity() int {
	if len(c) == 0 {
		return 0
	}
	return c[0].Size(1)
}

// grown returns a copy of the cache with room for so many tokens. It must run in a Scope.
func (c cache) grown(n *Network, tokens int) (cache, error) {
	capacity := leastCapacity
	for capacity < tokens {
		capacity *= 2
	}
	larger := make(cache, 2*len(n.blocks))
	for i := range larger {
		var err error
		// Masked slots get zero weight, which would not hide a NaN left in memory.
		if larger[i], err = oa.Zeros(n.engine, []int{n.keyHeads, min(capacity, n.Context), n.headWidth}); err != nil {
			return nil, err
		}
		if c == nil {
			continue
		}
		if err := larger[i].Narrow(1, 0, c.capacity()).CopyFrom(c[i]); err != nil {
			return nil, err
		}
		_ = c[i].Close()
	}
	return larger, nil
}

// rowsAt returns where each head of the tokens at those positions goes, as I32 [tokens * head].
func (c cache) rowsAt(positions *oa.Matrix) (*oa.Matrix, error) {
	starts, err := multiples(positions.Engine(), 0, c[0].Size(0), c.capacity())
	return positions.Unsqueeze(1).Add(starts).Flatten(), err
}

// write stores one block's keys and values [tokens, head, width].
func (c cache) write(block int, rows, keys, values *oa.Matrix) error {
	for i, source := range []*oa.Matrix{keys, values} {
		target := c[2*block+i]
		width := target.Size(2)
		if err := target.View(target.Size(0)*target.Size(1), width).SetRows(rows, source.Reshape(rows.Size(0), width)); err != nil {
			return err
		}
	}
	return nil
}

// read returns views of one block's first slots, as [1, slots, head, width].
func (c cache) read(block, slots int) (keys, values *oa.Matrix) {
	view := func(m *oa.Matrix) *oa.Matrix { return m.Narrow(1, 0, slots).Permute(1, 0, 2).Unsqueeze(0) }
	return view(c[2*block]), view(c[2*block+1])
}

func (c cache) close() {
	for _, m := range c {
		_ = m.Close()
	}
}
