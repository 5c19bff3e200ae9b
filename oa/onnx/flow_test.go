package onnx_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

func body(name, inputs, outputs string, nodes ...string) string {
	fields := strings.Join(nodes, "") + output(strings.Fields(outputs)...)
	for name := range strings.FieldsSeq(inputs) {
		fields += part(11, part(1, name))
	}
	return attribute(name, fields)
}

// doubling doubles x until it passes the bound, and lists each x that it meets in two ways.
func doubling(t *testing.T, e *oa.Engine, bound float64) *onnx.Model {
	t.Helper()
	return load(t, e, input("x", graph.Float), input("most", graph.Int64), scalar("bound", bound), constant("yes", nil, true), node("SequenceEmpty", "", "none"),
		node("Loop", "most yes x none", "last list each", body("body", "i going v seen", "more next longer v",
			node("Add", "v v", "next"), node("LessOrEqual", "next bound", "more"), node("SequenceInsert", "seen v", "longer"))),
		node("SequenceLength", "list", "count"), output("last", "each", "count"))
}

func TestLoopStopsByCountOrCondition(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		m := doubling(t, e, 1<<40)
		for most, trips := range map[int64]int{0: 0, 3: 3, 1000: 41} {
			results := run(t, m, tensors{"x": matrix[float32](e, nil, 1), "most": matrix(e, nil, most)})
			each := make([]float64, trips)
			for i := range each {
				each[i] = math.Exp2(float64(i))
			}
			expect(t, results["last"], math.Exp2(float64(trips)))
			expect(t, results["each"], each...)
			expect(t, results["count"], float64(trips))
		}
	})
}

func TestEndlessLoopIsCancelled(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := doubling(t, e, math.Inf(1)).Run(ctx, tensors{"x": matrix[float32](e, nil, 1), "most": matrix[int64](e, nil, math.MaxInt64)})
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestLoopFreesEachTrip(t *testing.T) {
	const size, trips = 1 << 14, 300
	e := enginetest.Open(t, "cpu", oa.WithMemoryLimit(16*4*size))
	m := load(t, e, input("x", graph.Float, size), constant("n", nil, int64(trips)), constant("yes", nil, true),
		node("Loop", "n yes x", "y", body("body", "i going v", "going next", node("Add", "v x", "next"))), output("y"))
	expect(t, run(t, m, tensors{"x": enginetest.Must(oa.Ones(e, []int{size}))})["y"].Narrow(0, 0, 1), trips+1)
}

func TestScanWithABranch(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		// From the right, it adds positive numbers and starts again at others.
		step := body("body", "sum v", "next next", node("Greater", "v zero", "adds"),
			node("If", "adds", "next", body("then_branch", "", "a", node("Add", "sum v", "a")), body("else_branch", "", "b", node("Identity", "zero", "b"))))
		m := load(t, e, input("x", graph.Float, 1, -1), constant[float32]("zero", []int{1}, 0), output("total", "y"),
			node("Scan", "zero x", "total y", step, attribute("num_scan_inputs", 1), attribute("scan_input_axes", []int{1}),
				attribute("scan_input_directions", []int{1}), attribute("scan_output_directions", []int{1})))
		results := run(t, m, tensors{"x": matrix[float32](e, []int{1, 5}, 1, 2, -1, 4, 5)})
		expect(t, results["total"], 3)
		expect(t, results["y"], 3, 2, 0, 9, 5)
	})
}

// function takes x and the attribute "slope", and gives y.
func function(name string, nodes ...string) string {
	content := part(1, name) + part(4, "x") + part(5, "y") + part(6, "slope") + part(9, number(2, 17))
	for _, n := range nodes {
		content += "\x3a" + n[1:] // a function's nodes are field 7
	}
	return part(25, content)
}

func TestFunctions(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	slope := func(name string) string { return part(5, part(1, name)+part(21, "slope")+number(20, 1)) }
	loadWith := func(functions ...string) (*onnx.Model, error) {
		main := file(17, input("x", graph.Float, 2), node("F", "x", "t", attribute("slope", 0.5)), node("F", "t", "y"), output("y"))
		return onnx.LoadBytes(e, append(main, strings.Join(functions, "")...))
	}
	m, err := loadWith(function("F", node("G", "x", "t", slope("slope")), node("Add", "t t", "y")), function("G", node("LeakyRelu", "x", "y", slope("alpha"))))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, run(t, m, tensors{"x": matrix[float32](e, []int{2}, 3, -100)})["y"], 12, -2)

	if _, err := loadWith(function("F", node("G", "x", "y")), function("G", node("F", "x", "y"))); err == nil || !strings.Contains(err.Error(), "calls itself") {
		t.Errorf("recursion gave %v", err)
	}
	var doubled []string
	for name := "F"; len(name) < 50; name += "F" {
		doubled = append(doubled, function(name, node(name+"F", "x", "t"), node(name+"F", "t", "y")))
	}
	if _, err := loadWith(doubled...); err == nil || !strings.Contains(err.Error(), "expand to more") {
		t.Errorf("2^49 calls gave %v", err)
	}
}
