package quantized

import (
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/quant"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	run.Register(run.Op{Name: "DequantizePacked", Since: 29, Inputs: run.Count{1, 1}, Build: dequantizePacked})
}

// dequantizePacked decodes GGUF's blocks on the host. They are weights, so that happens once, at load.
func dequantizePacked(n *run.Node) run.Kernel {
	n.Need("format", "shape")
	name, shape, elem := n.String("format", ""), n.Ints("shape"), n.Elem("output_dtype", graph.Float)
	formats := quant.Formats()
	i := slices.IndexFunc(formats, func(f quant.Format) bool { return f.BlockLen() > 1 && name == "gguf:"+strings.ToLower(f.String()) })
	if i < 0 {
		n.Unsupported("format %.80q", name)
	}
	if len(shape) == 0 || elem.Narrow() || elem.DType() < oa.F16 {
		n.Invalid("cannot decode to %v of shape %v", elem, shape)
	}
	format := formats[i]
	return func(c *run.Call) {
		x := c.Value(0)
		blank := dev.Expand(c.Must(oa.Zeros(c.Engine(), nil)), shape...)
		c.Check(blank.Err())
		if x.Elem != graph.Uint8 || shape[len(shape)-1]%format.BlockLen() != 0 || x.Count() != blank.NumElements()/format.BlockLen()*format.BlockBytes() {
			c.Failf(oa.ErrShape, "%d of %v are not rows of %v blocks for shape %v", x.Count(), x.Elem, format, shape)
		}
		values := make([]float32, blank.NumElements())
		c.Check(quant.Decode(format, values, c.BytesOf(x)))
		c.Return(dev.As(c.Must(oa.FromSlice(c.Engine(), shape, values)), elem.DType()))
	}
}
