package ops

import (
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

// Window holds the attributes that place a filter or a pool. A list that the node lacks is empty.
type Window struct {
	Kernel, Strides, Dilations, Pads []int
	AutoPad                          string
}

// Placement is a Window over one input, with an entry for each spatial axis.
type Placement struct {
	Kernel, Strides, Dilations []int
	Before, After              []int // the padding
	In, Out                    []int
}

// ReadWindow reads kernel_shape, strides, dilations, pads and auto_pad.
func ReadWindow(n *run.Node) Window {
	w := Window{
		Kernel: bounded(n, "kernel_shape", 1), Strides: bounded(n, "strides", 1), Dilations: bounded(n, "dilations", 1),
		Pads: bounded(n, "pads", 0), AutoPad: n.Choice("auto_pad", "NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"),
	}
	if w.AutoPad == "" {
		w.AutoPad = "NOTSET"
	}
	if w.AutoPad != "NOTSET" && product(mapped(w.Pads, func(amount int) int { return amount + 1 })...) > 1 {
		n.Invalid("it has both pads and auto_pad")
	}
	return w
}

func bounded(n *run.Node, name string, least int) []int {
	list := n.Ints(name)
	if len(list) > 2*maxRank || slices.ContainsFunc(list, func(x int) bool { return x < least || x > maxExtent }) {
		n.Invalid("%s must be a short list of numbers from %d to %d", name, least, maxExtent)
	}
	return list
}

func (c call) perAxis(name string, list []int, count, fallback int) []int {
	if len(list) == 0 {
		return filled(count, fallback)
	}
	c.need(len(list) == count, "%s must have %d entries, got %v", name, count, list)
	return slices.Clone(list)
}

// lists fills in the defaults. The kernel is nil unless weights tell it.
func (w Window) lists(c call, space, kernel []int) Placement {
	rank := len(space)
	if kernel == nil {
		kernel = w.Kernel
	}
	c.need(len(kernel) == rank && product(kernel...) > 0, "the kernel %v does not fit the spatial extents %v", kernel, space)
	c.need(len(w.Kernel) == 0 || slices.Equal(w.Kernel, kernel), "kernel_shape is %v, but the weights have %v", w.Kernel, kernel)
	pads := c.perAxis("pads", w.Pads, 2*rank, 0)
	return Placement{
		Kernel: kernel, Strides: c.perAxis("strides", w.Strides, rank, 1), Dilations: c.perAxis("dilations", w.Dilations, rank, 1),
		Before: pads[:rank:rank], After: pads[rank:], In: space, Out: make([]int, rank),
	}
}

// reach returns the distance that the window covers along an axis.
func (p Placement) reach(i int) int { return (p.Kernel[i]-1)*p.Dilations[i] + 1 }

// share divides padding between the two ends.
func (w Window) share(total int) (before, after int) {
	if w.AutoPad == "SAME_UPPER" {
		return total / 2, total - total/2
	}
	return total - total/2, total / 2
}

func (w Window) isSame() bool { return w.AutoPad == "SAME_UPPER" || w.AutoPad == "SAME_LOWER" }

// Place lays the window over those spatial extents. The kernel is nil unless weights tell it.
func (w Window) Place(c *run.Call, space, kernel []int) Placement {
	return w.place(call{Call: c}, space, kernel, false)
}

// place with ceil adds a window that hangs over the padding, unless it would start there.
func (w Window) place(c call, space, kernel []int, ceil bool) Placement {
	p := w.lists(c, space, kernel)
	for i, extent := range space {
		stride := p.Strides[i]
		if w.isSame() {
			p.Before[i], p.After[i] = w.share(max((ceilDiv(extent, stride)-1)*stride+c.extent(p.reach(i))-extent, 0))
		}
		room := p.Before[i] + extent + p.After[i] - c.extent(p.reach(i))
		if ceil {
			room += stride - 1
		}
		c.need(room >= 0, "the kernel %v does not fit into the spatial extents %v", p.Kernel, space)
		if p.Out[i] = c.extent(room/stride + 1); ceil && (p.Out[i]-1)*stride >= p.Before[i]+extent {
			p.Out[i]--
		}
	}
	return p
}

// Conv returns the options of a convolution that is so placed.
func (p Placement) Conv(groups int) oa.ConvOptions {
	return oa.ConvOptions{Stride: p.Strides, Padding: p.Before, PaddingAfter: p.After, Dilation: p.Dilations, Groups: groups}
}

// coordinates returns, as I64 [taps, places], where each tap of each window lies along one axis of the input.
func (p Placement) coordinates(c call, i int) matrix {
	along := func(extents []int, axis int) matrix {
		all := c.counting(oa.I64, product(extents...), axis, 2)
		return remainder(all.DivScalar(float64(max(product(extents[i+1:]...), 1))), like(all, float64(extents[i])))
	}
	return along(p.Kernel, 0).Scale(float64(p.Dilations[i])).Add(along(p.Out, 1).Scale(float64(p.Strides[i]))).SubScalar(float64(p.Before[i]))
}
