package models

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/scoria-ml/scoria/internal/tensorfile"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/chat"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/packed"
	"github.com/scoria-ml/scoria/oa/models/internal/peft"
	"github.com/scoria-ml/scoria/oa/models/internal/trainable"
)

func init() { trainable.Load = loadTrainable }

func loadTrainable(ctx context.Context, e *oa.Engine, r trainable.Request) (m *trainable.Model, err error) {
	opts := []Option{WithHub(r.Hub...), WithQuantization(r.Quantization), WithChatTemplate(r.ChatTemplate), WithoutGenerationRules()}
	err = withSource(ctx, e, r.Name, opts, func(s *source) (err error) {
		_, isFolder := s.files.(*folder)
		switch {
		case s.adapter != nil:
			return fmt.Errorf("training a model that has an adapter is %w: resume its run, or merge it first", oa.ErrUnsupported)
		case r.Whole && !isFolder:
			return fmt.Errorf("only a language model's adapter can be trained over it, since %w", errSavingConverted)
		case r.Labels != nil:
			m, err = s.trainableClassifier(r)
		default:
			m, err = s.trainableDecoder(r)
		}
		return err
	})
	return m, err
}

func (s *source) trainableDecoder(r trainable.Request) (*trainable.Model, error) {
	d, blueprint, err := describeDecoder(s.config)
	if err != nil {
		return nil, err
	}
	words, err := s.files.tokenizer(s.ctx)
	if err != nil {
		return nil, err
	}
	templates, err := newChatTemplates(words, s.chatTemplate)
	if err != nil {
		return nil, err
	}
	rules, err := s.generationRules(d, blueprint.Config, words)
	if err != nil {
		return nil, err
	}
	err = r.Read(trainable.Reader{
		Tokenizer: words, Context: d.Context, Vocabulary: d.Vocabulary,
		Ends: slices.DeleteFunc(slices.Concat(words.EndIDs(), rules.End), func(id int32) bool { return id < 0 || int(id) >= d.Vocabulary }),
		Dialect: func(withTools bool) (*chat.Dialect, error) {
			if withTools {
				return templates.withTools()
			}
			return templates.usual()
		},
	})
	if err != nil {
		return nil, err
	}
	m := &Decoder{config: s.config, template: s.chatTemplate, files: s.files}
	if m.bound, err = s.bind(d.Model, blueprint); err != nil {
		return nil, err
	}
	release := func() {
		closeBound(m.bound)
		m.placement.Discard()
	}
	if r.Whole && m.bound.Layout.Converted {
		err = errSavingConverted
	} else if m.placement, err = s.fill(d, m.bound); err == nil && describePlacement(m.placement).CPUBytes > 0 {
		err = fmt.Errorf("%w: the model does not fit its device: quantise it, or train on the CPU", oa.ErrOutOfMemory)
	}
	if err != nil {
		release()
		return nil, err
	}
	return &trainable.Model{
		Whole: d.Model, Body: d.Model, Close: release, SaveAdapter: m.saveAdapter,
		Save: func(ctx context.Context, dir string) error {
			return packed.Inference(func() error { return m.save(ctx, s.engine, dir) })
		},
	}, nil
}

func closeBound(bound *checkpoint.Bound) {
	closeState(bound.Model())
	_ = bound.Close() // it was only read
}

func (m *Decoder) saveAdapter(dir string, d peft.Description) error {
	var err error
	if m.template != "" {
		err = tensorfile.WriteFile(filepath.Join(dir, templateFile), []byte(m.template))
	}
	return cmp.Or(err, packed.Inference(func() error { return peft.Write(dir, m.bound, d) }))
}
