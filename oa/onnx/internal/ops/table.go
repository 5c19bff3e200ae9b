// Package ops holds the operators of ONNX's default domain that take tensors and give tensors. Each is a chain of the
// core's ops, so it runs on either back end, and plans fuse it with its neighbours.
package ops

import (
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

type (
	matrix  = *oa.Matrix
	kernel  = func(c call)
	builder = func(n *run.Node) kernel
	inputs  = run.Count
)

// class says what an operator does with the elements of its inputs.
type class uint8

const (
	computes class = iota // takes numbers of the engine's own types
	draws                 // computes, and is never folded
	moves                 // only rearranges or compares them, so it takes strings and narrow types too
	inspects              // looks at their types itself
)

// row is an operator from the first opset at which its builder is right.
type row struct {
	name    string
	since   int
	inputs  inputs
	outputs int
	class   class
	build   builder
}

func register(rows []row) {
	for _, r := range rows {
		run.Register(run.Op{
			Name: r.name, Since: r.since, Inputs: r.inputs, Outputs: r.outputs,
			Random: r.class == draws, KeepsElem: r.class == moves,
			Build: func(n *run.Node) run.Kernel {
				k := r.build(n)
				return func(c *run.Call) { k(begin(c, r.class)) }
			},
		})
	}
}

// plain builds an operator that has no attributes.
func plain(k kernel) builder { return func(*run.Node) kernel { return k } }

// listOf reads a list that was an attribute before the opset, and has been an input since. It is nil if absent.
func listOf(n *run.Node, name string, opset, input int) func(c call) []int {
	if n.Opset >= opset {
		return func(c call) []int { return c.list(input) }
	}
	if n.HasInput(input) {
		n.Invalid("%s is an attribute before opset %d", name, opset)
	}
	list := n.Ints(name)
	return func(call) []int { return list }
}

// positive reads a count.
func positive(n *run.Node, name string, fallback int) int {
	value := n.Int(name, fallback)
	if value < 1 || value > maxExtent {
		n.Invalid("%s must be from 1 to %d, got %d", name, maxExtent, value)
	}
	return value
}
