package onnx_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

var (
	caseFolder = flag.String("cases", "", "a folder that scripts/onnx-cases/node_cases.py or peer_cases.py has filled")
	caseFilter = flag.String("cases.only", "", "a regular expression for the names of the cases to run")
	caseUses   = flag.String("cases.using", "", "an operator that the cases must use")
	caseDevice = flag.String("cases.device", "cpu", "the device to run them on")
	caseShare  = flag.Float64("cases.share", 0, "the share of them that must pass; the others must be refused at load")
)

// recorded is a value in a case's file. A nil one is an empty optional.
type recorded struct {
	Type         string
	Shape        []int
	Data         []byte
	Strings      []string
	Sequence     []*recorded
	Keys, Values *recorded
}

type recordedCase struct {
	Operators  []string
	Rtol, Atol float64
	Runs       []struct{ Inputs, Outputs map[string]*recorded }
}

func (r *recorded) value(e *oa.Engine) onnx.Value {
	switch {
	case r == nil:
		return onnx.Value{}
	case r.Keys != nil:
		return onnx.Value{Keys: new(r.Keys.value(e)), Values: new(r.Values.value(e))}
	case r.Sequence != nil:
		items := make([]onnx.Value, len(r.Sequence))
		for i, item := range r.Sequence {
			items[i] = item.value(e)
		}
		return onnx.Value{Sequence: items}
	case r.Type == "STRING":
		return onnx.Value{Strings: r.Strings, Shape: r.Shape}
	}
	elem := graph.Float
	for !strings.EqualFold(elem.String(), r.Type) && elem < graph.Float6E3M2 {
		elem++
	}
	return onnx.Value{Tensor: oa.Chain(oa.FromBytes(e, elem.DType(), r.Shape, r.Data))}
}

// compare applies the rule of ONNX's own runner.
func (c recordedCase) compare(got, want onnx.Value) error {
	switch {
	case (got.Tensor == nil) != (want.Tensor == nil) || (got.Keys == nil) != (want.Keys == nil) || (got.Sequence == nil) != (want.Sequence == nil):
		return errors.New("the kind of value differs")
	case len(got.Sequence) != len(want.Sequence):
		return fmt.Errorf("%d items, want %d", len(got.Sequence), len(want.Sequence))
	case !slices.Equal(got.Strings, want.Strings) || !slices.Equal(got.Shape, want.Shape):
		return fmt.Errorf("strings %v %.300v, want %v %.300v", got.Shape, fmt.Sprint(got.Strings), want.Shape, fmt.Sprint(want.Strings))
	case want.Keys != nil:
		return errors.Join(c.compare(*got.Keys, *want.Keys), c.compare(*got.Values, *want.Values))
	case want.Tensor != nil:
		return c.compareTensors(got.Tensor, want.Tensor)
	}
	for i, item := range want.Sequence {
		if err := c.compare(got.Sequence[i], item); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	return nil
}

func (c recordedCase) compareTensors(got, want *oa.Matrix) error {
	if got.DType() != want.DType() || !slices.Equal(got.Shape(), want.Shape()) {
		return fmt.Errorf("%v %v, want %v %v", got.DType(), got.Shape(), want.DType(), want.Shape())
	}
	if got = got.To(want.Engine()); got.Err() != nil {
		return got.Err()
	}
	if math.IsInf(c.Atol, 1) {
		return nil
	}
	if want.DType() == oa.BF16 {
		c.Rtol = max(c.Rtol, 1.0/64)
	}
	same := enginetest.Must(oa.Read[bool](got.Eq(want)))
	values := enginetest.Must(oa.Read[float64](got.Cast(oa.F64)))
	for i, w := range enginetest.Must(oa.Read[float64](want.Cast(oa.F64))) {
		near := want.DType() >= oa.F16 && !math.IsInf(w, 0) && math.Abs(values[i]-w) <= c.Atol+c.Rtol*math.Abs(w)
		if !same[i] && !near && (!math.IsNaN(w) || !math.IsNaN(values[i])) {
			return fmt.Errorf("element %d of %v %v is %v, want %v", i, want.DType(), want.Shape(), values[i], w)
		}
	}
	return nil
}

func (c recordedCase) run(t *testing.T, e, host *oa.Engine, path string) (outcome string, err error) {
	m, err := onnx.Load(e, path)
	if errors.Is(err, oa.ErrUnsupported) {
		return "refused at load", err
	} else if err != nil {
		return "failed to load", err
	}
	defer m.Close()
	for _, run := range c.Runs {
		inputs := map[string]onnx.Value{}
		for name, r := range run.Inputs {
			inputs[name] = r.value(e)
		}
		outputs, err := m.RunValues(t.Context(), inputs)
		if err != nil {
			return "failed to run", err
		}
		for name, r := range run.Outputs {
			if err := c.compare(outputs[name], r.value(host)); err != nil {
				return "wrong", fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return "passed", nil
}

// unrepeatable names the node tests whose answers the specification does not fix to their own tolerance. They never
// count as passed, and must still meet the wider one.
var unrepeatable = []struct {
	names   *regexp.Regexp
	atol    float64
	outcome string
}{
	{regexp.MustCompile(`^(bernoulli|training_dropout)`), math.Inf(1), "drew other numbers than NumPy"},
	{regexp.MustCompile(`^dft_inverse`), 1e-6, "lacks NumPy's rounding noise"},
	{regexp.MustCompile(`^attention_4d_causal_fp16_expanded$`), 0x1p-11, "rounds F16 less often than NumPy"},
}

func TestRecordedCases(t *testing.T) {
	if *caseFolder == "" {
		t.Skip("`make check-onnx-nodes` and `make check-onnx-peer` run this")
	}
	e, host := enginetest.Open(t, *caseDevice), enginetest.Open(t, "cpu")
	filter := regexp.MustCompile(*caseFilter)
	outcomes, refusals, total := map[string]int{}, map[string]int{}, 0
	for _, path := range enginetest.Must(filepath.Glob(filepath.Join(*caseFolder, "*.json"))) {
		stem := strings.TrimSuffix(path, ".json")
		if !filter.MatchString(filepath.Base(stem)) {
			continue
		}
		var c recordedCase
		if err := json.Unmarshal(enginetest.Must(os.ReadFile(path)), &c); err != nil {
			t.Fatal(err)
		}
		if *caseUses != "" && !slices.Contains(c.Operators, *caseUses) {
			continue
		}
		outcome, err := c.run(t, e, host, stem+".onnx")
		for _, u := range unrepeatable {
			if outcome == "wrong" && u.names.MatchString(filepath.Base(stem)) {
				t.Logf("%s %s: %v", filepath.Base(stem), u.outcome, err)
				c.Atol = u.atol
				if outcome, err = c.run(t, e, host, stem+".onnx"); err == nil {
					outcome = u.outcome
				}
			}
		}
		if total, outcomes[outcome] = total+1, outcomes[outcome]+1; err == nil {
			continue
		}
		if reason := strings.TrimPrefix(err.Error(), "onnx.Load: "+stem+".onnx: "); outcome == "refused at load" {
			refusals[reason]++
		} else {
			t.Errorf("%s %s: %s", filepath.Base(stem), outcome, reason)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(refusals)) {
		t.Logf("%d refused: %s", refusals[reason], reason)
	}
	share := float64(outcomes["passed"]) / float64(total)
	t.Logf("%d cases on %s, of which %.1f%% pass: %v", total, *caseDevice, 100*share, outcomes)
	if !(share >= *caseShare) {
		t.Errorf("fewer than %.0f%% pass", 100**caseShare)
	}
}
