package main

import (
	"path/filepath"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
)

func TestTheReloadedModelKnowsTheIrises(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		if accuracy := classify(e, "iris.csv", filepath.Join(t.TempDir(), "iris.safetensors")); accuracy < 0.9 {
			t.Errorf("the accuracy is %v", accuracy)
		}
	})
}
