package models_test

import (
	"bytes"
	"errors"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/nn"
)

func TestLayersOnTheCPU(t *testing.T) {
	t.Run("vulkan", func(t *testing.T) {
		e := enginetest.Open(t, "vulkan")
		t.Run("give transformers' answers", func(t *testing.T) { testHostedAnswers(t, e) })
		t.Run("behave as the others", func(t *testing.T) { testHostedLayers(t, e) })
		t.Run("are those that do not fit", testAFullDevice)
	})
}

func testHostedAnswers(t *testing.T, e *oa.Engine) {
	for _, name := range []string{"qwen3_moe", "gemma2", "adapter-embedding"} {
		c := readAnswers(t).decoder(name)
		opts := []models.Option{models.WithDeviceBytes(1)}
		if c.Adapter != "" {
			opts = append(opts, models.WithAdapter(filepath.Join("testdata", c.Adapter)))
		}
		m := loadDecoder(t, e, filepath.Join("testdata", c.Model), opts...)
		if p := m.Placement(); p.CPUBytes < 10*p.DeviceBytes || !strings.Contains(p.Layers, "the head") {
			t.Errorf("%s: %v", c.Name, p)
		}
		c.Gradient = ""
		enginetest.Must(oa.Scope(func() ([]*oa.Matrix, error) { // for the comparison's own matrices
			c.compare(t, m)
			return nil, nil
		}))
		if must(t, m.Close()); e.Stats().LiveBytes != 0 {
			t.Errorf("%s left %d bytes", c.Name, e.Stats().LiveBytes)
		}
	}
}

func testHostedLayers(t *testing.T, e *oa.Engine) {
	const fixture = "testdata/gemma2"
	m := loadDecoder(t, e, fixture, models.WithDeviceBytes(1))
	ids := []int32{3, 9, 4, 7, 1, 8, 5}
	logits := func(count int) []float32 {
		return enginetest.Must(enginetest.Must(m.Logits(t.Context(), ids[:count])).ReadF32())
	}
	whole := logits(len(ids))
	if first := logits(1); !slices.Equal(first, whole[:len(first)]) {
		t.Error("a token's logits depend on how many are read with it")
	}

	saved := t.TempDir()
	must(t, m.Save(t.Context(), saved))
	if !maps.EqualFunc(tensorsIn(t, e, fixture), tensorsIn(t, e, saved), func(a, b *oa.Matrix) bool {
		return bytes.Equal(enginetest.Must(a.Bytes()), enginetest.Must(b.Bytes()))
	}) {
		t.Error("the saved tensors differ")
	}

	const changed = "model.layers.0.mlp.down_proj.weight"
	must(t, m.Model().State()[changed].Zero())
	if slices.Equal(logits(len(ids)), whole) {
		t.Error("a write to a weight on the CPU changed nothing")
	}
	must(t, nn.Unfreeze(m.Model(), changed))
	tokens := enginetest.Must(oa.FromSlice(e, []int{1, 2}, ids[:2]))
	if err := m.Model().Forward(tokens, nn.Pass{}).Err(); !errors.Is(err, oa.ErrUnsupported) {
		t.Errorf("training should be refused, got %v", err)
	}
	if _, err := models.LoadDecoder(t.Context(), e, fixture, models.WithDeviceBytes(-1)); !errors.Is(err, oa.ErrArgument) {
		t.Errorf("negative bytes gave %v", err)
	}
}

func testAFullDevice(t *testing.T) {
	fixture := ggufFixture("mixtral-quantised")
	roomy := loadDecoder(t, enginetest.Open(t, "vulkan"), fixture)
	if p := roomy.Placement(); p != (models.Placement{}) {
		t.Errorf("with room for all, %v", p)
	}
	var log bytes.Buffer
	limit := roomy.Engine().Stats().LiveBytes
	e := enginetest.Open(t, "vulkan", oa.WithMemoryLimit(limit), oa.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	m := loadDecoder(t, e, fixture)
	if p := m.Placement(); !strings.Contains(p.Layers, "layers of experts") || strings.Contains(p.Layers, "attention") || !strings.Contains(log.String(), p.String()) {
		t.Errorf("%v; the log has %s", p, &log)
	}
	if budget := m.Stats().CacheBudget; budget == 0 || budget > e.AvailableBytes() {
		t.Errorf("the cache may take %d bytes, and %d are left", budget, e.AvailableBytes())
	}
}
