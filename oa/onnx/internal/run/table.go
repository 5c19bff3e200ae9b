// Package run turns a graph into steps, and runs them in plans. Other packages fill its table of operators.
//
// An operator's functions report a fault through a method that does not return, such as [Call.Failf].
package run

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

// Own is the domain of operators that only patterns make.
const Own = "scoria"

// Many is a count without a bound.
const Many = math.MaxInt

// Count is the least and the most.
type Count = [2]int

// Kernel computes a node's outputs. It may be traced, run at once or run on another engine, by many goroutines, and
// may be abandoned and called again. So it has no other effect.
type Kernel func(c *Call)

// Op is a row of the table.
type Op struct {
	Domain, Name string
	Since, Until int   // opsets, both included; an Until of zero stands for the newest
	Inputs       Count // the least must all be present
	Outputs      int   // the most; zero stands for one

	Random    bool // it is never folded
	KeepsElem bool // its outputs have the narrow type of its first input
	Late      bool // patterns see it before it is folded

	// Build checks a node, at load.
	Build func(n *Node) Kernel
}

type opName struct{ domain, name string }

var table = map[opName][]*Op{}

// Register adds rows to the table. It is for init functions.
func Register(ops ...Op) {
	for _, op := range ops {
		name := opName{op.Domain, op.Name}
		table[name] = append(table[name], &op)
	}
}

// Has reports whether the table has a row for the operator at that opset.
func Has(domain, name string, opset int) bool { return find(domain, name, opset) != nil }

func find(domain, name string, opset int) *Op {
	if newest, ok := graph.Newest[domain]; ok && opset > newest {
		return nil
	}
	rows := table[opName{domain, name}]
	if i := slices.IndexFunc(rows, func(op *Op) bool { return op.Since <= opset && (op.Until == 0 || opset <= op.Until) }); i >= 0 {
		return rows[i]
	}
	return nil
}

// abort is what a method that does not return panics with.
type abort struct{ err error }

// errNeedsHost ends a trace before a node that has to read a tensor.
var errNeedsHost = graph.Errorf(oa.ErrArgument, "it reads a tensor on the host, which a traced function cannot")

func check(err error) {
	if err != nil {
		panic(abort{err})
	}
}

func must(m *oa.Matrix, err error) *oa.Matrix {
	check(err)
	return m
}

// attempt returns the error with which f stopped.
func attempt(f func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case abort:
			err = cause.err
		case runtime.Error:
			// A file can hold any mix of ranks and lengths, and a missed check must not end the user's program.
			err = graph.Invalid("its inputs or attributes do not fit together (%v)", cause)
		default:
			panic(cause)
		}
	}()
	f()
	return nil
}

func at(n *graph.Node, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%v: %w", n, err)
}

func needsHost(err error) bool { return errors.Is(err, errNeedsHost) }
