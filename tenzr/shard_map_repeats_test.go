package tenzr_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

func TestAForgottenPsumIsAnError(t *testing.T) {
	for _, device := range []string{"cpu", "vulkan"} {
		mesh, e := line(t, device, 2)
		eachForm(t, mesh, func(t *testing.T, mapped func(function, []tenzr.PartitionSpec) function) {
			f, nan := mapped(unary(plax.Neg), []tenzr.PartitionSpec{nil}), float32(math.NaN())
			if _, err := f(vector(e, 1, 2, 1, math.Nextafter32(2, 3))); !errors.Is(err, oa.ErrArgument) || !strings.Contains(err.Error(), "Psum") {
				t.Errorf("got %v for values that differ", err)
			}
			if _, err := f(vector(e, 0, nan, float32(math.Copysign(0, -1)), -nan)); err != nil {
				t.Errorf("got %v for equal values", err)
			}
		})
	}
}

func TestOnlyTheAxesThatASpecLeavesOutMustAgree(t *testing.T) {
	engines := openEngines(t, "cpu", 4)
	mesh := enginetest.Must(tenzr.NewMesh(engines, []int{2, 2}, []string{"x", "y"}))
	for axis, agrees := range map[string]bool{"y": true, "x": false} {
		f := tenzr.ShardMap(unary(psum), mesh, []tenzr.PartitionSpec{{{"x", "y"}}}, []tenzr.PartitionSpec{{{axis}}})
		if _, err := f(vector(engines[0], 1, 2, 3, 4)); (err == nil) != agrees {
			t.Errorf("joined along %s: %v", axis, err)
		}
	}
}

func TestDifferentDevicesMayRoundDifferently(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	mesh := enginetest.Must(tenzr.NewMesh([]*oa.Engine{e, enginetest.Open(t, "vulkan")}, []int{2}, []string{"x"}))
	f := tenzr.ShardMap(unary(plax.Neg), mesh, alongX, []tenzr.PartitionSpec{nil})
	for second, agrees := range map[float32]bool{math.Nextafter32(2, 3): true, 2.01: false} {
		if _, err := f(vector(e, 2, second)); (err == nil) != agrees {
			t.Errorf("2 and %v: %v", second, err)
		}
	}
}
