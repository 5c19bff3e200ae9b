package tests

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/oa"
)

// sameText is a mask [len(rows), 1, time, time] for rows of texts of those lengths.
func sameText(rows ...[]int) array {
	owners := make([][]int, len(rows))
	for row, lengths := range rows {
		for text, length := range lengths {
			owners[row] = append(owners[row], slices.Repeat([]int{text}, length)...)
		}
	}
	return tabulate(oa.Bool, []int{len(rows), 1, len(owners[0]), len(owners[0])}, func(i []int) float64 {
		return indicator(owners[i[0]][i[2]] == owners[i[0]][i[3]])
	})
}

func TestAttentionOfTextsThatShareARow(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		r, mask := seeded(1), sameText([]int{1, 17, 2, 50}, []int{33, 37})
		bias, sinks := noise(r, oa.F32, 1, 1, 4, 70, 70), noise(r, oa.F32, 1, 4)
		// Each of these is one element away from texts.
		holed, leaking := sameText([]int{30, 40}), sameText([]int{30, 40})
		holed.data[69*70+50], leaking.data[69*70] = 0, 1
		cases := []attention{
			{mask: &mask}, {mask: &mask, bias: &bias, options: oa.AttentionOptions{Window: 5}},
			{mask: &mask, sinks: &sinks, options: oa.AttentionOptions{Causal: true, SoftCap: 2}},
			{mask: &mask, bias: &bias}, {mask: &holed}, {mask: &leaking},
		}
		for _, a := range cases[:rounds(e, len(cases), 2)] {
			a.q, a.k, a.v = noise(r, oa.F32, 1, 2, 70, 4, 16), noise(r, oa.F32, 1, 2, 70, 2, 16), noise(r, oa.F32, 1, 2, 70, 2, 16)
			var inputs matrices
			for _, input := range a.inputs() {
				inputs = append(inputs, input.on(e))
			}
			expect(t, a.String(), a.call(inputs), a.result())
		}
	})
}

func TestATextIsAttendedAsIfAlone(t *testing.T) {
	e, r, lengths := shared(t, "cpu", 3), seeded(2), []int{5, 400, 1, 16, 45, 100}
	for _, width := range []int{20, 32} {
		x := noise(r, oa.F32, 1, 1, 567, 3, width)
		x.data[0] = nan
		all := x.on(e)
		together, start := all.Attention(all, all, oa.AttentionOptions{Mask: sameText(lengths).on(e)}), lengths[0]
		for _, length := range lengths[1:] {
			own := all.Narrow(1, start, start+length)
			got, want := together.Narrow(1, start, start+length), own.Attention(own, own, oa.AttentionOptions{})
			expectEqual(t, fmt.Sprint("a text of ", length, " by ", width), bytes.Equal(must(got.Bytes()), must(want.Bytes())), true)
			start += length
		}
	}
}

func TestGradientsOfTextsThatShareARow(t *testing.T) {
	e, r := shared(t, "cpu", 3), seeded(3)
	// A long text's query heads go to different threads. F64 takes the form of simpler ops.
	for _, lengths := range [][]int{{5, 70, 1, 49}, {9, 260}, {257}} {
		mask := sameText(lengths)
		time := mask.shape[3]
		draw := func(heads int) array { return noise(r, oa.F32, 1, 1, time, heads, 8) }
		inputs := []array{draw(4), draw(2), draw(2), draw(4), noise(r, oa.F32, 1, 1, 4, 1, time)}
		pull := func(dtype oa.DType) matrices {
			var x matrices
			for _, input := range inputs {
				x = append(x, input.typed(dtype).on(e))
			}
			options := oa.AttentionOptions{Causal: true, Bias: x[4]}
			if len(lengths) > 1 {
				options.Mask = mask.on(e)
			}
			return pullBack(x, 3, x[3], func(x matrices) *oa.Matrix { return x[0].Attention(x[1], x[2], options) })
		}
		got := pull(oa.F32)
		for i, want := range pull(oa.F64) {
			expect(t, fmt.Sprint("result ", i, " of ", lengths), got[i], must(fetch(want)).typed(oa.F32))
		}
	}
}
