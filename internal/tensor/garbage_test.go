package tensor_test

import (
	"runtime/debug"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

func TestNativeBytesPromptTheCollector(t *testing.T) {
	const mebibyte = 1 << 20
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	e := enginetest.Open(t, "cpu")
	tensor.EndCollectorRest()
	for range 100 {
		if _, err := oa.Ones(e, []int{mebibyte / 4}); err != nil {
			t.Fatal(err)
		}
	}
	if peak := e.Stats().PeakBytes; peak > 80*mebibyte {
		t.Errorf("forgotten matrices piled up to %d bytes", peak)
	}
}
