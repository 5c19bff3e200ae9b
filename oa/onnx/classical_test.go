package onnx_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

func mlNode(op, inputs, outputs string, attributes ...string) string {
	return node(op, inputs, outputs, append(attributes, part(7, graph.ML))...)
}

func floatsAttribute(name string, values ...float32) string {
	return part(5, part(1, name)+number(20, 6)+part(7, string(tensor.AsBytes(values))))
}

func textsAttribute(name string, values ...string) string {
	content := part(1, name) + number(20, 8)
	for _, value := range values {
		content += part(9, value)
	}
	return part(5, content)
}

func loadClassical(t *testing.T, e *oa.Engine, fields ...string) (*onnx.Model, error) {
	t.Helper()
	m, err := onnx.LoadBytes(e, append(file(17, fields...), part(8, part(1, graph.ML)+number(2, 3))...))
	t.Cleanup(func() { _ = m.Close() })
	return m, err
}

// woods are trees whose nodes are numbered by their place in the lists.
type woods struct {
	trees, ids, features, yes, no, missing []int
	modes                                  []string
	values                                 []float32 // a leaf's is its weight
}

var edgeValues = []float32{0, 1, -1, float32(math.Inf(-1)), float32(math.Inf(1)), float32(math.NaN())}

func (w *woods) grow(source *rand.Rand, tree, depth int) int {
	id := len(w.ids)
	w.trees, w.ids, w.yes, w.no = append(w.trees, tree), append(w.ids, id), append(w.yes, 0), append(w.no, 0)
	w.features, w.missing = append(w.features, source.IntN(3)), append(w.missing, source.IntN(2))
	w.modes, w.values = append(w.modes, "LEAF"), append(w.values, float32(source.IntN(100)))
	if depth > 0 {
		w.modes[id], w.values[id] = "BRANCH_"+[]string{"LEQ", "LT", "GTE", "GT", "EQ", "NEQ"}[source.IntN(6)], edgeValues[source.IntN(5)]
		yes, no := w.grow(source, tree, depth-1), w.grow(source, tree, source.IntN(depth))
		w.yes[id], w.no[id] = yes, no
	}
	return id
}

func (w *woods) leaf(at int, row []float32) int {
	for w.modes[at] != "LEAF" {
		x, v := row[w.features[at]], w.values[at]
		holds := map[string]bool{"LEQ": x <= v, "LT": x < v, "GTE": x >= v, "GT": x > v, "EQ": x == v, "NEQ": x != v}[w.modes[at][len("BRANCH_"):]]
		at = map[bool]int{true: w.yes[at], false: w.no[at]}[holds || math.IsNaN(float64(x)) && w.missing[at] == 1]
	}
	return at
}

// regressor has each leaf vote for the target that its feature names.
func (w *woods) regressor(targets int) string {
	return input("x", graph.Float, -1, 3) + output("y") + mlNode("TreeEnsembleRegressor", "x", "y", attribute("n_targets", targets),
		attribute("nodes_treeids", w.trees), attribute("nodes_nodeids", w.ids), attribute("nodes_featureids", w.features),
		attribute("nodes_truenodeids", w.yes), attribute("nodes_falsenodeids", w.no), attribute("nodes_missing_value_tracks_true", w.missing),
		textsAttribute("nodes_modes", w.modes...), floatsAttribute("nodes_values", w.values...), floatsAttribute("target_weights", w.values...),
		attribute("target_treeids", w.trees), attribute("target_nodeids", w.ids), attribute("target_ids", w.features))
}

func TestForestWithEveryComparison(t *testing.T) {
	source, w := rand.New(rand.NewPCG(1, 2)), &woods{}
	var roots []int
	for tree := range 40 {
		roots = append(roots, w.grow(source, tree, tree%2*3))
	}
	var x []float32
	var want []float64
	for i := range 6 * 6 * 6 {
		row, sums := []float32{edgeValues[i%6], edgeValues[i/6%6], edgeValues[i/36]}, make([]float64, 3)
		for _, root := range roots {
			leaf := w.leaf(root, row)
			sums[w.features[leaf]] += float64(w.values[leaf])
		}
		x, want = append(x, row...), append(want, sums...)
	}
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		m := enginetest.Must(loadClassical(t, e, w.regressor(3)))
		expect(t, run(t, m, tensors{"x": matrix(e, []int{len(x) / 3, 3}, x...)})["y"], want...)
	})
}

func TestMalformedTrees(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for want, spoil := range map[string]func(w *woods){
		"cycle":            func(w *woods) { w.no[1] = 0 },
		"does not exist":   func(w *woods) { w.yes[0] = 99 },
		"twice":            func(w *woods) { w.ids[2] = 1 },
		"differ in length": func(w *woods) { w.no = w.no[1:] },
		"has feature -1":   func(w *woods) { w.features[0] = -1 },
		"for target 3":     func(w *woods) { w.features[2] = 3 },
	} {
		w := &woods{}
		w.grow(rand.New(rand.NewPCG(1, 2)), 0, 2)
		spoil(w)
		if _, err := loadClassical(t, e, w.regressor(3)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPipelineWithStringsAndMaps(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		labels := textsAttribute("classlabels_strings", "cold", "warm")
		m := enginetest.Must(loadClassical(t, e, input("colour", graph.String, -1), output("label", "chances"),
			mlNode("LabelEncoder", "colour", "code", textsAttribute("keys_strings", "red", "blue"), attribute("values_int64s", []int{9, 4})),
			mlNode("OneHotEncoder", "code", "hot", attribute("cats_int64s", []int{9, 2, 4})),
			mlNode("Scaler", "hot", "x", floatsAttribute("scale", 2)),
			mlNode("LinearClassifier", "x", "label p", labels, floatsAttribute("coefficients", 0, 0, 1, 1, 0, 0), floatsAttribute("intercepts", 1, 0), textAttribute("post_transform", "SOFTMAX")),
			mlNode("ZipMap", "p", "chances", labels)))
		results := enginetest.Must(m.RunValues(t.Context(), map[string]onnx.Value{"colour": {Strings: []string{"red", "blue", "teal"}}}))
		if got := results["label"].Strings; !slices.Equal(got, []string{"warm", "cold", "cold"}) {
			t.Errorf("the labels are %q", got)
		}
		for i, margin := range []float64{1, -3, -1} {
			row, warm := results["chances"].Sequence[i], 1/(1+math.Exp(-margin))
			if expect(t, row.Values.Tensor, 1-warm, warm); row.Keys.Strings[1] != "warm" {
				t.Errorf("the keys are %q", row.Keys.Strings)
			}
		}
	})
}
