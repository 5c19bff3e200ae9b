package nn_test

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

type tagged struct {
	nn.Layer
	Norm   *nn.BatchNorm `nn:"norm"`
	Stack  []nn.Layer    `nn:"stack"`
	Gain   *oa.Matrix    `nn:"gain"`
	Absent nn.Layer      `nn:"absent"`
	Other  *oa.Matrix
	Names  nn.Names
}

func (m *tagged) State() map[string]*oa.Matrix { return nn.TaggedState(m) }

// newTagged ties the first and the last projection with one BF16 matrix.
func newTagged(e *oa.Engine) *tagged {
	tied, gain := enginetest.Must(oa.FullOf(e, oa.BF16, []int{32, 32}, 0.5)), enginetest.Must(oa.Ones(e, []int{32, 32}))
	return &tagged{
		Layer: &nn.Linear{Weight: tied},
		Norm:  enginetest.Must(nn.NewBatchNorm(e, 32, 1e-5)),
		Stack: []nn.Layer{nn.ReLU(), nn.Sequential{&nn.Linear{Weight: tied}}},
		Gain:  enginetest.Must(oa.Quantize(gain, oa.FormatQ8_0)),
		Other: gain,
		Names: nn.Names{"Norm": "bn"},
	}
}

func expectNames[V any](t *testing.T, all map[string]V, want ...string) {
	t.Helper()
	if got := slices.Sorted(maps.Keys(all)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTagsNameModulesAndMatrices(t *testing.T) {
	m := newTagged(enginetest.Open(t, "cpu"))
	expectNames(t, m.State(), "bn.bias", "bn.running_mean", "bn.running_var", "bn.weight", "gain", "stack.1.0.weight", "weight")
	expectNames(t, maps.Collect(nn.Modules(nn.Group{"m": m})), "m", "m.bn", "m.stack.0", "m.stack.1", "m.stack.1.0")
	if nn.Find(m, "bn") != m.Norm || nn.Find(m, "norm") != nil {
		t.Error("Find does not follow Names")
	}
}

func TestReplacePutsOnlyWhatFits(t *testing.T) {
	m := newTagged(enginetest.Open(t, "cpu"))
	group := nn.Group{"m": m, "act": nn.ReLU()}
	for _, name := range []string{"act", "m.stack.0", "m.stack.1.0"} {
		if err := nn.Replace(group, name, nn.Scale(2)); err != nil || nn.Find(group, name) != nn.Scale(2) {
			t.Errorf("%s: got %v and %v", name, nn.Find(group, name), err)
		}
	}
	for name, with := range map[string]nn.Module{
		"m.bn": nn.Scale(2), "m.gain": nn.Scale(2), "m.absent": nn.Scale(2), "m.stack.0": nn.Sequential{m}, "act": group, "m": nil,
	} {
		if err := nn.Replace(group, name, with); !errors.Is(err, oa.ErrArgument) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestUnfreezeWidensAndKeepsTies(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		m := newTagged(e)
		if err := errors.Join(nn.Freeze(m), nn.Unfreeze(m, "stack", "*.bias")); err != nil {
			t.Fatal(err)
		}
		expectNames(t, nn.Parameters(m), "bn.bias", "stack.1.0.weight", "weight")
		if err := errors.Join(nn.Unfreeze(m), nn.Freeze(m, "bn.b*")); err != nil {
			t.Fatal(err)
		}
		expectNames(t, nn.Parameters(m), "bn.weight", "gain", "stack.1.0.weight", "weight")
		weight := m.State()["weight"]
		if weight != m.State()["stack.1.0.weight"] || weight.DType() != oa.F32 || enginetest.Must(weight.At(5)) != 0.5 {
			t.Errorf("the tied weight is %v", weight)
		}
		if m.Gain.Format() != oa.Unquantized || enginetest.Must(m.Gain.At(5)) < 0.99 {
			t.Errorf("the gain is %v", m.Gain)
		}
		if err := nn.Freeze(m, "gain", "b"); !errors.Is(err, oa.ErrArgument) || !m.Gain.RequiresGrad() {
			t.Errorf("a pattern that names nothing gave %v", err)
		}
	})
}
