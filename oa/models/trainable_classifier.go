package models

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/packed"
	"github.com/scoria-ml/scoria/oa/models/internal/sentence"
	"github.com/scoria-ml/scoria/oa/models/internal/trainable"
	"github.com/scoria-ml/scoria/oa/nn"
)

// trainableClassifier puts a head for the labels on any model of text. One that has just those labels keeps its own.
func (s *source) trainableClassifier(r trainable.Request) (*trainable.Model, error) {
	config, keepsHead, err := classifierConfig(s.config, r.Labels)
	if err != nil {
		return nil, err
	}
	l, err := describeLayout(config, classifies)
	if err != nil {
		return nil, err
	}
	// The files of sentence-transformers would make an encoder of the result.
	pipeline, _ := sentence.Read(config, func(string) ([]byte, error) { return nil, fs.ErrNotExist })
	words, err := s.files.tokenizer(s.ctx)
	if err != nil {
		return nil, err
	}
	padding, err := paddingOf(l.head, l.blueprint.Config)
	if err == nil {
		err = r.Read(trainable.Reader{
			Tokenizer: words, Context: min(cmp.Or(words.MaxLength(), l.Context), l.Context), Vocabulary: l.Vocabulary,
			Labels: l.labels, Padding: padding,
		})
	}
	if err != nil {
		return nil, err
	}
	stored, form, err := s.files.weights(s.ctx)
	if err != nil {
		return nil, err
	} else if form.Converted {
		return nil, errors.Join(errSavingConverted, stored.Close())
	}
	bound, err := l.blueprint.Bind(s.engine, l.whole, withHead(stored, l, keepsHead, r.Seed), form)
	if err != nil {
		return nil, errors.Join(err, stored.Close())
	}
	if err := s.fillEncoder(bound); err != nil {
		closeBound(bound)
		return nil, err
	}
	b := &backbone{pipeline: pipeline, purpose: classifies, files: s.files, bound: bound}
	return &trainable.Model{
		Whole: l.whole, Body: l.Model, Head: l.head, Close: func() { closeBound(bound) },
		Save: func(ctx context.Context, dir string) error {
			return packed.Inference(func() error { return b.write(ctx, s.engine, dir, nil) })
		},
	}, nil
}

var (
	taskInClass = regexp.MustCompile(`(For[A-Z].*|LMHeadModel|(Text)?Model)$`)
	otherHead   = regexp.MustCompile(`^(classifier|qa_outputs|score)\.`)
)

// classifierConfig also reports whether the model is a classifier with those labels already, whose ids then stay.
func classifierConfig(config checkpoint.Config, labels []string) (checkpoint.Config, bool, error) {
	const task = "ForSequenceClassification"
	var c struct {
		Type    string   `json:"model_type"`
		Classes []string `json:"architectures"`
	}
	settings, err := checkpoint.ParseSettings("config.json", config)
	if err := cmp.Or(err, settings.Read(&c)); err != nil {
		return nil, false, err
	}
	class := append(c.Classes, c.Type)[0]
	own, _ := readLabels(settings) // if they are damaged, they are not these
	same := strings.HasSuffix(class, task) && slices.Equal(slices.Sorted(slices.Values(own)), slices.Sorted(slices.Values(labels)))
	if same {
		labels = own
	}
	names, ids := map[int]string{}, map[string]int{}
	for id, label := range labels {
		names[id], ids[label] = label, id
	}
	var values map[string]any
	original := json.NewDecoder(bytes.NewReader(config))
	original.UseNumber() // transformers tells 1.0 from 1
	if err := original.Decode(&values); err != nil || values == nil {
		return nil, false, cmp.Or(err, errors.New("config.json has no model_type"))
	}
	delete(values, "num_labels")
	maps.Copy(values, map[string]any{
		"architectures": []string{taskInClass.ReplaceAllString(class, "") + task},
		"id2label":      names, "label2id": ids, "problem_type": "single_label_classification",
	})
	text, err := json.MarshalIndent(values, "", "  ")
	return text, same, err
}

// headSource presents a checkpoint as a classifier's: under that one's names, without what other tasks left, and with
// new tensors where the head has none.
type headSource struct {
	checkpoint.Source
	stored map[string]string // the checkpoint's names
	fresh  map[string][]int  // the shapes of the new tensors
	seed   uint64
}

func withHead(source checkpoint.Source, l layout, keepsHead bool, seed uint64) *headSource {
	h := &headSource{source, map[string]string{}, map[string][]int{}, seed}
	for _, name := range source.Names() {
		if !l.blueprint.Skips(name) {
			h.stored[name] = name
		}
	}
	var last string // of the projections, which gives the logits
	for name, module := range nn.Modules(l.head) {
		if _, is := module.(*nn.Linear); is {
			last = name + "."
		}
	}
	head := l.head.State()
	for name, standIn := range l.whole.State() {
		var found string
		for _, spelled := range l.blueprint.Spellings(name) {
			found = cmp.Or(found, h.stored[spelled])
			delete(h.stored, spelled)
		}
		if head[name] != nil && (found == "" || !keepsHead && strings.HasPrefix(name, last)) {
			h.fresh[name] = l.blueprint.TensorOf(standIn).Shape
		} else if found != "" {
			h.stored[name] = found
		}
	}
	maps.DeleteFunc(h.stored, func(name, _ string) bool { return head[name] == nil && otherHead.MatchString(name) })
	return h
}

func (h *headSource) Names() []string {
	return append(slices.Sorted(maps.Keys(h.stored)), slices.Sorted(maps.Keys(h.fresh))...)
}

func (h *headSource) Info(name string) (oa.DType, []int, error) {
	if shape := h.fresh[name]; shape != nil {
		return oa.F32, shape, nil
	}
	return h.Source.Info(h.stored[name])
}

// Load starts a new tensor as transformers does.
func (h *headSource) Load(e *oa.Engine, name string) (*oa.Matrix, error) {
	shape := h.fresh[name]
	switch {
	case shape == nil:
		return h.Source.Load(e, h.stored[name])
	case strings.HasSuffix(name, ".bias"):
		return oa.Zeros(e, shape)
	case len(shape) == 1: // a norm's
		return oa.Ones(e, shape)
	}
	random := rand.New(rand.NewPCG(h.seed, uint64(slices.Index(h.Names(), name))))
	values := make([]float32, shape[0]*shape[1])
	for i := range values {
		values[i] = float32(0.02 * random.NormFloat64())
	}
	return oa.FromF32On(e, shape, values)
}
