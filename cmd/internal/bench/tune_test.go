package bench

import (
	"errors"
	"math"
	"path/filepath"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
)

func openVulkan(...oa.Option) (*oa.Engine, error) { return oa.NewEngine(oa.WithDevice("vulkan")) }

func TestTuning(t *testing.T) {
	t.Run("vulkan", func(t *testing.T) {
		t.Setenv("SCORIA_VULKAN_CACHE", filepath.Join(t.TempDir(), "not yet made"))
		t.Setenv(tuningVariable, "")
		device := enginetest.Open(t, "vulkan").Device()
		t.Run("the back end knows every variant", testVariantsAreKnown)
		t.Run("a refused variant cannot win", testRefusedVariant)
		t.Run("the back end reads what is stored", func(t *testing.T) { testStoredTuning(t, device) })
	})
}

func testVariantsAreKnown(t *testing.T) {
	all := ""
	for _, k := range knobs(128) {
		for _, value := range k.values {
			all += k.name + "=" + value + ","
		}
	}
	t.Setenv(tuningVariable, all+"matrices=off,coopmat2=off,bfloat16=0")
	enginetest.Open(t, "vulkan")
}

func testRefusedVariant(t *testing.T) {
	t.Setenv(tuningVariable, "")
	failures := map[string]error{}
	tuner := Tuner{Open: openVulkan, Report: func(setting string, _ float64, err error) { failures[setting] = err }}
	winner, err := tuner.settle(t.Context(), knob{"units", []string{"4", "0"}, f16Slack, []Workload{normal(8)}}, "")
	if err != nil || winner != "units=4" || !errors.Is(failures["units=0"], oa.ErrArgument) {
		t.Errorf("the winner is %q, with error %v and failures %v", winner, err, failures)
	}
}

// Thin slices make one op many dispatches, which shows that the setting took hold.
func testStoredTuning(t *testing.T, device oa.Device) {
	if err := StoreTuning(enginetest.Must(TuningPath(device)), "units=1,slice=1024"); err != nil {
		t.Fatal(err)
	}
	e := enginetest.Open(t, "vulkan")
	in := enginetest.Must(normal(1<<16).Open(t.Context(), e))
	if dispatches := e.Stats().Dispatches; dispatches < 64 {
		t.Errorf("drawing the input took %d dispatches", dispatches)
	}
	if err := in.Close(); err != nil {
		t.Error(err)
	}
}

func TestOnlyVulkanIsTuned(t *testing.T) {
	if path, err := TuningPath(enginetest.Open(t, "cpu").Device()); err == nil {
		t.Errorf("the CPU's tuning would go to %s", path)
	}
}

func TestAgreeSeesOneWrongValue(t *testing.T) {
	want := []float32{100, -50, 0, 70}
	for third, agrees := range map[float32]bool{0.01: true, 1: false, float32(math.Inf(1)): false} {
		if agree([]float32{100, -50, third, 70}, want, f16Slack) != agrees {
			t.Errorf("with %v in place of 0, agree is not %v", third, agrees)
		}
	}
}
