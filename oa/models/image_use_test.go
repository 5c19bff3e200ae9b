package models_test

import (
	"context"
	"errors"
	"image"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/optim"
)

func TestImageSettingsAreAppliedOrRefused(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	processor := func(members string) edit { return set("preprocessor_config.json", members) }
	for _, c := range []struct {
		model string
		edit  edit
		cause string
	}{
		{"resnet", config(`"num_channels": 1`), "num_channels"},
		{"resnet", config(`"layer_type": "wide"`), "layer_type"},
		{"resnet", config(`"depths": [1]`), "each stage"},
		{"resnet", config(`"depths": [1, 100000000]`), "add up"},
		{"resnet", config(`"hidden_sizes": [8, -4]`), "shape"},
		{"resnet", config(`"id2label": {"0": "one"}`), "classifier.1"},
		{"resnet", remove("preprocessor_config.json"), "preprocessor_config.json"},
		{"resnet", processor(`"image_processor_type": "DetrImageProcessor"`), "image_processor_type"},
		{"resnet", processor(`"resample": 9`), "resample"},
		{"resnet", processor(`"do_pad": true`), "do_pad"},
		{"resnet", processor(`"crop_pct": 0`), "crop_pct"},
		{"resnet", processor(`"size": {"height": 8, "width": 8}`), "size"},
		{"resnet", processor(`"size": 100000`), "size"},
		{"resnet", processor(`"image_std": [1, 0, 1]`), "image_std"},
		{"resnet", processor(`"image_mean": [1, 0]`), "image_mean"},
		{"vit", processor(`"size": {"shortest_edge": 8, "longest_edge": 9}`), "size"},
		{"vit", processor(`"size": 20`), "reads 17 by 12"},
		{"vit", processor(`"do_center_crop": true`), "crop_size"},
		{"vit", config(`"patch_size": 0`), "patch_size"},
		{"vit", config(`"head_dim": 3`), "head_dim"},
		{"clip", config(`"architectures": ["CLIPForImageClassification"]`), "CLIPForImageClassification"},
		{"clip", config(`"vision_config_dict": {"hidden_act": "odd"}`), "odd"},
	} {
		if _, err := models.Load(t.Context(), e, edited(t, "images/"+c.model, c.edit)); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s: got %v, want an error about %s", c.model, err, c.cause)
		}
	}
	_, quantised := models.Load(t.Context(), e, "testdata/images/resnet", models.WithQuantization("q8_0"))
	_, headless := models.LoadImageClassifier(t.Context(), e, "testdata/images/clip")
	_, ofTexts := models.LoadImageEncoder(t.Context(), e, "testdata/bert")
	_, ofImages := models.LoadEncoder(t.Context(), e, "testdata/images/vit")
	for i, err := range []error{quantised, headless, ofTexts, ofImages} {
		if !errors.Is(err, oa.ErrUnsupported) {
			t.Errorf("case %d: %v", i, err)
		}
	}
	if live := e.Stats().LiveBytes; live != 0 {
		t.Errorf("the refused models left %d bytes", live)
	}
}

func TestCLIPsOtherForms(t *testing.T) {
	a, sources := readImageAnswers(t)
	e, want := enginetest.Open(t, "cpu"), a.Models["clip"]
	const tower = `"hidden_size": 8, "intermediate_size": 12, "num_hidden_layers": 2, "num_attention_heads": 2, "projection_dim": 6, `
	half := edited(t, "images/clip", config(tower+`"model_type": "clip_vision_model", "image_size": 12, "patch_size": 4`), changeTensors(func(all tensors) {
		delete(all, "logit_scale")
	}))
	expectRows(t, "the image tower's vectors", rowsOfEmbeddings(loadImageEncoder(t, e, half).Embed(t.Context(), sources)), want.Vectors)
	old := edited(t, "images/clip", config(`"text_config_dict": {`+tower+`"vocab_size": 536, "max_position_embeddings": 16, "eos_token_id": 2}`))
	expectRows(t, "an old file's vectors", rowsOfEmbeddings(loadEncoder(t, e, old).Embed(t.Context(), want.Texts)), want.TextVectors)
}

func TestBadImagesAreNamed(t *testing.T) {
	_, good := readImageAnswers(t)
	e := enginetest.Open(t, "cpu")
	m := loadImageClassifier(t, e, "testdata/images/resnet")
	for kind, sources := range map[error][]models.ImageSource{
		fs.ErrNotExist: {models.ImageFile("testdata/absent.png")},
		oa.ErrArgument: {nil, models.ImageOf(nil), models.ImageOf(&image.RGBA{}), models.ImageBytes([]byte("text")), models.ImageOf(image.Black)},
	} {
		for _, bad := range sources {
			_, err := m.Classify(t.Context(), append(slices.Clone(good), bad))
			if named, is := errors.AsType[models.ImageError](err); !is || named.Index != len(good) || !errors.Is(err, kind) {
				t.Errorf("got %v, want %v of image %d", err, kind, len(good))
			}
		}
	}
	ribbon := []models.ImageSource{models.ImageOf(image.NewGray(image.Rect(0, 0, 1, 200_000)))}
	if _, err := m.Classify(t.Context(), ribbon); err != nil {
		t.Error("only the crop of a ribbon should be computed:", err)
	}
	if _, err := loadImageEncoder(t, e, "testdata/images/resnet-basic").Embed(t.Context(), ribbon); !errors.Is(err, oa.ErrArgument) {
		t.Error("without a crop, a ribbon is too large:", err)
	}
	ended, end := context.WithCancel(t.Context())
	end()
	_, cancelled := m.Classify(ended, good)
	_, unloaded := (*models.ImageClassifier)(nil).Classify(t.Context(), good)
	must(t, m.Close())
	_, closed := m.Classify(t.Context(), good)
	if !errors.Is(cancelled, context.Canceled) || !errors.Is(unloaded, oa.ErrArgument) || !errors.Is(closed, oa.ErrClosed) {
		t.Error(cancelled, unloaded, closed)
	}
}

func TestImagesInAnyNumber(t *testing.T) {
	a, sources := readImageAnswers(t)
	m := loadImageClassifier(t, enginetest.Open(t, "cpu", oa.WithThreads(3)), "testdata/images/resnet")
	var callers sync.WaitGroup
	rows := make([][][]float32, 14)
	for count := range rows {
		callers.Go(func() { rows[count] = rowsOfLogits(m.Classify(t.Context(), slices.Repeat(sources, 5)[:count])) })
	}
	callers.Wait()
	for count := 1; count < len(rows); count++ {
		expectRows(t, "the logits", rows[count], slices.Repeat(a.Models["resnet"].Logits, 5)[:count])
	}
}

func TestImageModelsFollowTheirModules(t *testing.T) {
	_, sources := readImageAnswers(t)
	e := enginetest.Open(t, "cpu")
	m := loadImageClassifier(t, e, "testdata/images/resnet")
	pixels, model := enginetest.Must(m.Pixels(t.Context(), sources)), m.Model().(*nn.ConvNet)
	const block = "resnet.encoder.stages.0.layers.1"
	norm := nn.Find(model, block+".layer.1.normalization").(*nn.BatchNorm)
	last := rowsOfLogits(m.Classify(t.Context(), sources))
	expectChange := func(what string, err error) {
		t.Helper()
		must(t, err)
		now := rowsOfLogits(m.Classify(t.Context(), sources))
		if largestDifference(slices.Concat(now...), slices.Concat(last...)) < 10*imageTolerance {
			t.Errorf("%s changed nothing", what)
		}
		last = now
		expectRows(t, "the logits after "+what, now, [][]float32{enginetest.Must(model.Forward(pixels).ReadF32())})
	}
	expectChange("a write", norm.RunningMean.AddScalarInPlace(-1))
	must(t, nn.Unfreeze(model))
	optimiser := enginetest.Must(optim.NewSGD(nn.Parameters(model), optim.SGDConfig{Rate: 0.001}))
	must(t, model.Forward(pixels).Sum(oa.AllAxes).Backward())
	expectChange("a step", optimiser.Step())

	saved := t.TempDir()
	must(t, m.Save(t.Context(), saved))
	expectRows(t, "the saved model's logits", rowsOfLogits(loadImageClassifier(t, e, saved).Classify(t.Context(), sources)), last)

	norm.Epsilon = 3
	expectChange("an epsilon", nil)
	nn.Find(model, "resnet.embedder.embedder.convolution").(*nn.Conv2d).Options.Dilation = [2]int{2, 1}
	expectChange("a dilation", nil)
	model.Pool.(*nn.MaxPool).Options.Size = [2]int{2, 3}
	expectChange("a pool", nil)
	expectChange("an activation", nn.Replace(model, block+".activation", nn.Func(func(x *oa.Matrix) *oa.Matrix { return x.Softmax(1) })))
	expectChange("a layer", nn.Replace(model, block+".layer.1", nn.Tanh()))
	if err := m.Save(t.Context(), saved); !errors.Is(err, oa.ErrArgument) {
		t.Error("saving what config.json does not describe:", err)
	}
}

func TestCLIPSavesBothTowers(t *testing.T) {
	_, sources := readImageAnswers(t)
	e := enginetest.Open(t, "cpu")
	m, saved, texts := loadImageEncoder(t, e, "testdata/images/clip"), t.TempDir(), []string{"a dog"}
	must(t, m.Model().State()["visual_projection.weight"].AddScalarInPlace(0.5))
	must(t, m.Texts().Model().State()["text_projection.weight"].AddScalarInPlace(0.5))
	must(t, m.Save(t.Context(), saved))
	again := loadImageEncoder(t, e, saved)
	expectRows(t, "images", rowsOfEmbeddings(again.Embed(t.Context(), sources)), rowsOfEmbeddings(m.Embed(t.Context(), sources)))
	expectRows(t, "texts", rowsOfEmbeddings(again.Texts().Embed(t.Context(), texts)), rowsOfEmbeddings(m.Texts().Embed(t.Context(), texts)))
}
