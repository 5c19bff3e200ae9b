package shaders

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

const pageTokens = 32

func normals(seed uint64, count int) []float32 {
	random, values := rand.New(rand.NewPCG(seed, 2)), make([]float32, count)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	return values
}

// pagedAttention takes q, k, v, the keys' and the values' pages, the spans, the table, and perhaps sinks.
func pagedAttention(softCap float64, window int, operands ...*oa.Matrix) *oa.Matrix {
	var inputs []*tensor.Tensor
	for _, m := range operands {
		inputs = append(inputs, (*tensor.Tensor)(m))
	}
	result, err := tensor.Apply("paged attention", abi.OpPagedAttention, tensor.Reals(0, softCap).And(window), inputs...)
	return oa.Chain((*oa.Matrix)(result), err)
}

// An attention is one layer's heads over two texts of the same length.
type attention struct {
	length, heads, keyHeads, width, valueWidth, window int
	softCap                                            float64
	sinks                                              bool
	dtype                                              oa.DType
}

// Its values are exact in every dtype of a cache.
func (a attention) tokens(seed uint64, heads, width int) []float32 {
	values := normals(seed, 2*a.length*heads*width)
	for i, value := range values {
		values[i] = float32(math.Round(float64(value)*16) / 16)
	}
	return values
}

// read gives the texts their next tokens, so many of each in a pass, with an unused row between them. The pages start as NaN.
func (a attention) read(t *testing.T, e *oa.Engine, tableWidth int, counts ...int) []float32 {
	pages := (a.length + pageTokens - 1) / pageTokens
	keys := must(oa.FullOf(e, a.dtype, []int{2 * pages, a.keyHeads, a.width, pageTokens}, math.NaN()))
	values := must(oa.FullOf(e, a.dtype, []int{2 * pages, a.keyHeads, pageTokens, a.valueWidth}, math.NaN()))
	table := slices.Repeat([]int32{-1}, 3*tableWidth)
	for i := range pages {
		table[i], table[2*tableWidth+i] = int32(2*(pages-i)-1), int32(2*i)
	}
	size, done := a.heads*a.valueWidth, 0
	results := make([]float32, 2*a.length*size)
	for _, count := range counts {
		rows := func(seed uint64, heads, width int) *oa.Matrix {
			all, row := a.tokens(seed, heads, width), heads*width
			batch := slices.Concat(all[done*row:][:(count+1)*row], all[(a.length+done)*row:][:count*row])
			return must(oa.FromF32On(e, []int{2*count + 1, heads, width}, batch))
		}
		n, end := int32(count), int32(done+count)
		operands := []*oa.Matrix{
			rows(1, a.heads, a.width), rows(2, a.keyHeads, a.width), rows(3, a.keyHeads, a.valueWidth), keys, values,
			must(oa.FromSlice(e, []int{3, 3}, []int32{0, n, end, 0, 0, 0, n + 1, n, end})), must(oa.FromSlice(e, []int{3, tableWidth}, table)),
		}
		if a.sinks {
			operands = append(operands, must(oa.FromF32On(e, []int{a.heads}, normals(4, a.heads))))
		}
		got := must(pagedAttention(a.softCap, a.window, operands...).ReadF32())
		if slices.ContainsFunc(got[count*size:][:size], func(x float32) bool { return x != 0 }) {
			t.Error("a row in no span is not zero")
		}
		copy(results[done*size:], got[:count*size])
		copy(results[(a.length+done)*size:], got[(count+1)*size:])
		done += count
	}
	return results
}

func (a attention) inFloat64() (results []float64) {
	q, k, v := a.tokens(1, a.heads, a.width), a.tokens(2, a.keyHeads, a.width), a.tokens(3, a.keyHeads, a.valueWidth)
	sinks := normals(4, a.heads)
	for query := range 2 * a.length * a.heads {
		row, head := query/a.heads, query%a.heads
		sums, total, first := make([]float64, a.valueWidth), 0.0, row-row%a.length
		if a.sinks {
			total = math.Exp(float64(sinks[head]))
		}
		if a.window > 0 {
			first = max(first, row+1-a.window)
		}
		for seen := first; seen <= row; seen++ {
			key, score := seen*a.keyHeads+head/(a.heads/a.keyHeads), 0.0
			for d, x := range q[query*a.width:][:a.width] {
				score += float64(x * k[key*a.width+d])
			}
			if score /= math.Sqrt(float64(a.width)); a.softCap != 0 {
				score = a.softCap * math.Tanh(score/a.softCap)
			}
			weight := math.Exp(score)
			total += weight
			for d := range sums {
				sums[d] += weight * float64(v[key*a.valueWidth+d])
			}
		}
		for _, sum := range sums {
			results = append(results, sum/total)
		}
	}
	return results
}

func sameBits(t *testing.T, got, want []float32) {
	t.Helper()
	for i := range want {
		if math.Float32bits(got[i]) != math.Float32bits(want[i]) {
			t.Fatalf("element %d is %v, not %v", i, got[i], want[i])
		}
	}
}

// A prompt goes to tiles of rows, single tokens to split keys, and a wide table to several passes.
func TestAttentionOverPagesHasTheSameBitsHoweverATextIsCut(t *testing.T) {
	for name, c := range map[string]attention{
		"plain": {length: 170, heads: 6, keyHeads: 2, width: 40, valueWidth: 24, dtype: oa.F16},
		"with everything": {
			length: 170, heads: 9, keyHeads: 1, width: 6, valueWidth: 132, window: 35, softCap: 2, sinks: true, dtype: oa.BF16,
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := withManyUnits(t)
			whole := c.read(t, e, 10, c.length)
			for i, want := range c.inFloat64() {
				if !(math.Abs(float64(whole[i])-want) <= 1e-5) {
					t.Fatalf("element %d is %v, not %v", i, whole[i], want)
				}
			}
			sameBits(t, c.read(t, e, 16, 1, 125, 1, 2, 1, 39, 1), whole)
			sameBits(t, c.read(t, e, 256, 100, 70), whole)
		})
	}
}
