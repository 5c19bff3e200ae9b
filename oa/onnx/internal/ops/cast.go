package ops

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	register([]row{
		{"Cast", 6, inputs{1, 1}, 1, inspects, castTo},
		{"CastLike", 15, inputs{2, 2}, 1, inspects, castLike},
	})
}

func castTo(n *run.Node) kernel {
	to, convert := n.Elem("to", graph.Undefined), conversion(n)
	if to == graph.Undefined {
		n.Invalid("attribute to must name a type")
	}
	return func(c call) { convert(c, to) }
}

func castLike(n *run.Node) kernel {
	convert := conversion(n)
	return func(c call) { convert(c, c.tensor(1).Elem) }
}

// tensor returns an input that is a tensor of any type.
func (c call) tensor(i int) *run.Value {
	if c.Value(i).Kind != run.Tensor {
		c.Failf(oa.ErrDType, "input %d must be a tensor", i)
	}
	return c.Value(i)
}

func conversion(n *run.Node) func(c call, to graph.Elem) {
	saturate, mode := n.Bool("saturate", true), n.Choice("round_mode", "up", "down", "nearest")
	return func(c call, to graph.Elem) {
		v := c.tensor(0)
		if v.Elem == graph.String && to != graph.String {
			v = parseNumbers(c, v, to)
		}
		switch {
		case v.Elem == to:
			c.SetValue(0, v)
		case to == graph.String:
			c.SetValue(0, formatNumbers(c, v))
		case to == graph.Float8E8M0:
			c.SetAs(0, roundToPowerOfTwo(c, c.Of(v), mode, saturate), to)
		default:
			c.SetAs(0, RoundTo(c.Of(v), to, saturate), to)
		}
	}
}

// parseNumbers returns the strings in a type from which no digit that the target holds is missing.
func parseNumbers(c call, v *run.Value, to graph.Elem) *run.Value {
	c.Eager()
	reals, wholes := make([]float64, len(v.Strings)), make([]int64, len(v.Strings))
	for i, text := range v.Strings {
		text = strings.TrimSpace(text)
		var err error
		if reals[i], err = strconv.ParseFloat(text, 64); err != nil && !errors.Is(err, strconv.ErrRange) {
			c.Failf(oa.ErrArgument, "string %d is not a number", i)
		}
		if signed, err := strconv.ParseInt(text, 10, 64); err == nil {
			wholes[i] = signed
		} else if unsigned, err := strconv.ParseUint(text, 10, 64); err == nil {
			wholes[i] = int64(unsigned)
		} else if math.Abs(reals[i]) < 0x1p63 {
			wholes[i] = int64(reals[i])
		} else if to.DType() < oa.F16 && to != graph.Bool {
			c.Failf(oa.ErrArgument, "string %d is out of range for %v", i, to)
		}
	}
	switch {
	case to == graph.Double:
		return run.Known(v.Shape(), reals)
	case to == graph.Bool:
		return run.Known(v.Shape(), mapped(reals, func(x float64) bool { return x != 0 }))
	case to.DType() >= oa.F16:
		return run.Known(v.Shape(), mapped(reals, func(x float64) float32 { return float32(x) }))
	}
	return run.Known(v.Shape(), wholes)
}

func mapped[From, To any](values []From, f func(From) To) []To {
	results := make([]To, len(values))
	for i, value := range values {
		results[i] = f(value)
	}
	return results
}

func formatNumbers(c call, v *run.Value) *run.Value {
	c.Eager()
	c.needFewStrings(v.Count())
	switch {
	case v.DType() >= oa.F16:
		return run.StringsOf(v.Shape(), mapped(c.FloatsOf(v), formatReal))
	case v.Elem == graph.Uint64:
		return run.StringsOf(v.Shape(), mapped(c.IntsOf(v), func(x int) string { return strconv.FormatUint(uint64(x), 10) }))
	}
	return run.StringsOf(v.Shape(), mapped(c.IntsOf(v), strconv.Itoa))
}

// formatReal writes eight digits, as ONNX Runtime does: encoders of categories compare the text.
func formatReal(x float64) string {
	if math.IsInf(x, 1) {
		return "INF"
	} else if math.IsInf(x, -1) {
		return "-INF"
	}
	return strconv.FormatFloat(x, 'g', 8, 64)
}
