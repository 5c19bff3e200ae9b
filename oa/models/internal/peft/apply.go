package peft

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/nn"
)

// adding is an adapter while it is being added. After a failure its loads give matrices that carry the error.
type adding struct {
	*Config
	engine *oa.Engine // that holds the module being adapted
	bound  *checkpoint.Bound
	file   checkpoint.Source
	unused map[string]string // the file's names, by what they are without PEFT's additions
}

// Apply adds the adapter in a file to a model that has its weights. A projection becomes an nn.LoRA, except that DoRA,
// like the adapter of an embedding, is merged into an F32 matrix.
func (c *Config) Apply(bound *checkpoint.Bound, file checkpoint.Source) error {
	a := &adding{Config: c, bound: bound, file: file, unused: map[string]string{}}
	for _, name := range file.Names() {
		plain := strings.Replace(strings.TrimPrefix(name, prefix), ".base_layer.", ".", 1)
		if !bound.Skips(plain) {
			a.unused[strings.Replace(plain, "lora_magnitude_vector.weight", "lora_magnitude_vector", 1)] = name
		}
	}
	if len(a.unused) == 0 {
		return errors.New("it has no tensor for this model")
	}
	model := bound.Model()
	before := model.State()
	_, err := oa.Scope(func() ([]*oa.Matrix, error) {
		if err := cmp.Or(a.replaceTensors(), a.adaptModules()); err != nil {
			return nil, err
		}
		if len(a.unused) > 0 {
			return nil, fmt.Errorf("it has tensor %q, for which %s and the model have no place: it is %w",
				slices.Min(slices.Collect(maps.Values(a.unused))), ConfigFile, oa.ErrUnsupported)
		}
		for _, m := range model.State() {
			m.Keep()
		}
		return nil, nil
	})
	kept := map[*oa.Matrix]bool{}
	for _, m := range model.State() {
		kept[m] = true
	}
	for _, m := range before {
		if !kept[m] {
			_ = m.Close()
		}
	}
	return err
}

// spelling returns the spelling of a name that, with the ending, is in the file.
func (a *adding) spelling(name, ending string) (string, bool) {
	for _, spelled := range a.bound.Spellings(name) {
		if a.unused[spelled+ending] != "" {
			return spelled, true
		}
	}
	return "", false
}

func (a *adding) load(name string, shape ...int) *oa.Matrix {
	stored := a.unused[name]
	if delete(a.unused, name); stored == "" {
		return oa.Chain(nil, fmt.Errorf("it lacks tensor %q", name))
	}
	return oa.Chain(checkpoint.LoadChecked(a.engine, a.file, stored, shape...)).Cast(oa.F32)
}

// replaceTensors loads what was trained in full: biases, embeddings and the modules_to_save.
func (a *adding) replaceTensors() error {
	model := a.bound.Model()
	modules := maps.Collect(nn.Modules(model))
	for _, name := range slices.Sorted(maps.Keys(model.State())) {
		spelled, present := a.spelling(name, "")
		if !present {
			continue
		}
		m, err := a.bound.LoadFrom(model.State()[name].Engine(), name, a.file, a.unused[spelled])
		if err != nil {
			return err
		}
		delete(a.unused, spelled)
		module := strings.TrimSuffix(name, path.Ext(name))
		within := model
		if own := modules[module]; own != nil && a.saves(spelled) { // which ends any tie
			within = own
			if err := a.checkUntying(own); err != nil {
				return err
			}
		}
		nn.ReplaceMatrices(within, map[*oa.Matrix]*oa.Matrix{model.State()[name]: a.paired(module, m)})
	}
	return nil
}

// checkUntying refuses to change one end of a tie that the settings ask to keep.
func (a *adding) checkUntying(module nn.Module) error {
	if !a.TiesEnds {
		return nil
	}
	weight, places := module.State()["weight"], 0
	for _, m := range a.bound.Model().State() {
		if m == weight {
			places++
		}
	}
	if places > 1 {
		return fmt.Errorf("%s: ensure_weight_tying, in an adapter of the embedding or the head, is %w", ConfigFile, oa.ErrUnsupported)
	}
	return nil
}

func (a *adding) adaptModules() error {
	model := a.bound.Model()
	modules := maps.Collect(nn.Modules(model))
	for _, name := range slices.Sorted(maps.Keys(modules)) {
		var adapted nn.Module
		var err error
		switch base := modules[name].(type) {
		case *nn.Linear:
			if spelled, present := a.spelling(name, ".lora_A.weight"); present && a.adapts(spelled) {
				adapted, err = a.projection(name, spelled, base)
			}
		case *nn.Embedding:
			if spelled, present := a.spelling(name, ".lora_embedding_A"); present && a.adapts(spelled) {
				adapted, err = a.embedding(spelled, base)
			}
		}
		if adapted != nil && err == nil {
			err = cmp.Or(a.checkUntying(modules[name]), nn.Replace(model, name, adapted))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *adding) projection(name, spelled string, base *nn.Linear) (nn.Module, error) {
	a.engine = base.Weight.Engine()
	rank, scale := a.rankAndScale(spelled)
	out, in := base.Weight.Size(0), base.Weight.Size(1)
	l := &nn.LoRA{
		Base: base, Scale: scale,
		A: &nn.Linear{Weight: a.load(spelled+".lora_A.weight", rank, in)},
		B: &nn.Linear{Weight: a.paired(name, a.load(spelled+".lora_B.weight", out, rank))},
	}
	err := cmp.Or(l.A.Weight.Err(), l.B.Weight.Err())
	if a.Biased {
		l.B.Bias = a.paired(name, a.load(spelled+".lora_B.bias", out))
		err = cmp.Or(err, l.B.Bias.Err())
	}
	if err != nil || !a.DoRA {
		return l, err
	}
	// DoRA gives each row of the merged weight a learned length.
	merged := &nn.Linear{Bias: base.Bias}
	_, err = oa.Scope(func() ([]*oa.Matrix, error) {
		whole, err := l.Merged()
		if err != nil {
			return nil, err
		}
		lengths := a.paired(name, a.load(spelled+".lora_magnitude_vector", out))
		merged.Weight = whole.Weight.Mul(lengths.Reshape(out, 1).Div(whole.Weight.Norm(1).Reshape(out, 1)))
		return []*oa.Matrix{merged.Weight}, merged.Weight.Err()
	})
	return merged, err
}

func (a *adding) embedding(spelled string, base *nn.Embedding) (nn.Module, error) {
	a.engine = base.Weight.Engine()
	rank, scale := a.rankAndScale(spelled)
	down, up := a.load(spelled+".lora_embedding_A", rank, base.Weight.Size(0)), a.load(spelled+".lora_embedding_B", base.Weight.Size(1), rank)
	table := down.Permute(1, 0).MatMulNT(up).Scale(scale).Add(base.Weight.Cast(oa.F32))
	return &nn.Embedding{Weight: table}, table.Err()
}

// paired puts the rows for a module's outputs in the model's order, if they are queries or keys whose neighbours turn
// together.
func (a *adding) paired(module string, rows *oa.Matrix) *oa.Matrix {
	return regrouped(a.bound, module, rows, false)
}

// regrouped goes from transformers' order of rows to the model's, or back.
func regrouped(bound *checkpoint.Bound, module string, rows *oa.Matrix, back bool) *oa.Matrix {
	if !bound.Layout.RotatesPairs {
		return rows
	}
	attention, _ := nn.Find(bound.Model(), strings.TrimSuffix(module, path.Ext(module))).(*nn.Attention)
	if attention == nil || path.Ext(module) != ".q_proj" && path.Ext(module) != ".k_proj" {
		return rows
	}
	heads := attention.Heads
	if path.Ext(module) == ".k_proj" {
		heads = cmp.Or(attention.KeyHeads, heads)
	}
	outer, inner := 2, rows.Size(0)/heads/2
	if back {
		outer, inner = inner, outer
	}
	return rows.Reshape(heads, outer, inner, rows.NumElements()/max(rows.Size(0), 1)).Permute(0, 2, 1, 3).Reshape(rows.Shape()...)
}
