package models_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
)

// wideBERT has random weights, in rows of whole blocks.
func wideBERT(t *testing.T) string {
	return edited(t, "bert", config(`"hidden_size": 64, "intermediate_size": 96`), changeTensors(func(all tensors) {
		for seed, name := range slices.Sorted(maps.Keys(all)) {
			shape := all[name].Shape()
			for axis, extent := range shape {
				if extent == 16 || extent == 24 {
					shape[axis] *= 4
				}
			}
			all[name] = enginetest.Must(oa.Zeros(all[name].Engine(), shape)).PhiloxNormal(0, 0.15, uint64(seed+1))
			if strings.HasSuffix(name, "LayerNorm.weight") {
				all[name] = all[name].AddScalar(1)
			}
		}
	}))
}

func TestAnEncodersProjectionsAreNarrowed(t *testing.T) {
	folder := wideBERT(t)
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		exact := vectorsOf(t, loadEncoder(t, e, folder), batchTexts)
		for format, option := range map[oa.Format]models.Option{
			oa.Unquantized: models.WithPrecision(oa.F32),
			oa.FormatBF16:  enginetest.Must(models.ParsePrecision("BF16")),
			oa.FormatQ8_0:  models.WithQuantization("q8_0"),
		} {
			m := loadEncoder(t, e, folder, option)
			for name, matrix := range m.Model().State() {
				want := oa.Unquantized
				if strings.HasPrefix(name, "encoder.") && matrix.Rank() == 2 {
					want = format
				}
				if matrix.Format() != want {
					t.Errorf("%v: %s is %v", format, name, matrix.Format())
				}
			}
			got := vectorsOf(t, m, batchTexts)
			for i, width := 0, m.Dimensions(); i < len(got); i += width {
				if c := cosine(got[i:i+width], exact[i:i+width]); !(c > 0.9995) {
					t.Errorf("%v: text %d has a cosine of %v to F32", format, i/width, c)
				}
			}
		}
	})
}

// Rounding to 8 bits would magnify any difference in the last place.
func TestAQuantisedVectorDoesNotDependOnItsBatch(t *testing.T) {
	for _, option := range []models.Option{models.WithQuantization("q8_0"), models.WithPrecision(oa.I8)} {
		m := loadEncoder(t, enginetest.Open(t, "cpu"), wideBERT(t), option)
		together := vectorsOf(t, m, batchTexts)
		for i, text := range batchTexts {
			expectVectors(t, text, together[m.Dimensions()*i:][:m.Dimensions()], vectorsOf(t, m, []string{text}))
		}
	}
}

func TestAnEncoderInBytesOnlyInfers(t *testing.T) {
	folder, option := wideBERT(t), enginetest.Must(models.ParsePrecision("int8"))
	exact := vectorsOf(t, loadEncoder(t, enginetest.Open(t, "cpu"), folder), batchTexts)
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		m := loadEncoder(t, e, folder, option)
		got := vectorsOf(t, m, batchTexts[:1])
		if c := cosine(got, exact[:len(got)]); !(c > 0.999 && c < 1) {
			t.Errorf("the cosine to F32 is %v", c)
		}
		if err := m.Save(t.Context(), t.TempDir()); err == nil {
			t.Error("it was saved")
		}
		if _, err := models.LoadDecoder(t.Context(), e, "testdata/llama", option); !errors.Is(err, oa.ErrUnsupported) {
			t.Errorf("a decoder gave %v", err)
		}
	})
}

func TestADecoderTakesAPrecision(t *testing.T) {
	m := loadDecoder(t, enginetest.Open(t, "cpu"), "testdata/llama", models.WithPrecision(oa.BF16))
	if got := m.Model().State()["model.layers.0.mlp.down_proj.weight"].Format(); got != oa.FormatBF16 {
		t.Errorf("a projection is %v", got)
	}
}

func TestPrecisionsThatCannotBeHonouredAreRefused(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for cause, options := range map[string][]models.Option{
		"got F16":            {models.WithPrecision(oa.F16)},
		"exclude each other": {models.WithPrecision(oa.BF16), models.WithQuantization("q8_0")},
		"multiple of 32":     {models.WithQuantization("q8_0")},
	} {
		_, err := models.LoadEncoder(t.Context(), e, "testdata/bert", options...)
		if !errors.Is(err, oa.ErrArgument) && !errors.Is(err, oa.ErrUnsupported) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	if _, err := models.ParsePrecision("int4"); !errors.Is(err, oa.ErrArgument) {
		t.Errorf("an unknown precision gave %v", err)
	}
}
