package checkpoint

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

// Bound is a model whose every tensor has been found in a source. It is a Source itself, of those tensors as the layers
// use them, under the model's names. Of two that are tied it has one.
type Bound struct {
	*Blueprint
	Layout Layout

	model    nn.Module
	source   Source
	stored   map[string]bool    // the source's names, and whether each is used
	names    map[*Tensor]string // in the model's State
	bindings map[string]*binding
	ties     map[*Tensor]*Tensor // from one that is not loaded to the one that serves for it
	order    []string
	skipped  skippedTensors
}

// binding says where a tensor is stored: under one name, or as pieces that join along their rows.
type binding struct {
	*Tensor
	stored  []string
	stacked bool
	dtype   oa.DType
}

// Bind finds the model's tensors in a source and checks their shapes. A tensor that the model has no use for is an
// error, since the model was then not the one that the checkpoint holds.
func (b *Blueprint) Bind(e *oa.Engine, model nn.Module, source Source, layout Layout) (*Bound, error) {
	bound := &Bound{
		Blueprint: b, Layout: layout, model: model, source: source,
		stored: map[string]bool{}, names: map[*Tensor]string{}, bindings: map[string]*binding{}, ties: map[*Tensor]*Tensor{},
	}
	for _, name := range source.Names() {
		bound.stored[name] = false
	}
	state, names := model.State(), map[*oa.Matrix]string{}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(state))) {
		names[state[name]] = name
	}
	var used []*Tensor
	for _, t := range b.Tensors {
		if name, placed := names[t.StandIn]; placed {
			bound.names[t], used = name, append(used, t)
		}
	}
	for _, t := range used {
		if t.TiedTo != nil && bound.names[t.TiedTo] != "" {
			if err := bound.tie(e, t); err != nil {
				return nil, err
			}
		}
	}
	for _, t := range used {
		if bound.ties[t] != nil || t.Given != nil && bound.find(t.Given) == nil || t.Unless != nil && bound.find(t.Unless) != nil {
			continue
		}
		found, err := bound.bind(t)
		if err != nil {
			return nil, err
		}
		bound.bindings[bound.names[t]], bound.order = found, append(bound.order, bound.names[t])
	}
	return bound, bound.checkUnused()
}

// find returns nil if the source lacks the tensor.
func (b *Bound) find(t *Tensor) *binding {
	has := func(name string) bool { _, present := b.stored[name]; return present }
	for _, name := range b.Spellings(b.names[t]) {
		if has(name) {
			return &binding{Tensor: t, stored: []string{name}}
		}
		stack := strings.TrimSuffix(name, path.Ext(name))
		for _, kinds := range t.Pieces {
			piece := func(i int) string { return fmt.Sprintf("%s.%d.%s.weight", stack, i/len(kinds), kinds[i%len(kinds)]) }
			if !has(piece(0)) {
				continue
			}
			found := &binding{Tensor: t, stacked: true}
			for i := 0; i < t.Shape[0]*len(kinds) && (i == 0 || has(piece(i-1))); i++ {
				found.stored = append(found.stored, piece(i))
			}
			return found
		}
	}
	return nil
}

func (b *Bound) bind(t *Tensor) (*binding, error) {
	found := b.find(t)
	if found == nil {
		return nil, fmt.Errorf("the weights lack tensor %q", b.names[t])
	}
	for _, name := range found.stored {
		if _, present := b.stored[name]; !present {
			return nil, fmt.Errorf("the weights lack tensor %q", name)
		}
	}
	want := b.storedShape(t)
	if found.stacked {
		want = []int{want[0] * want[1] / len(found.stored), want[2]}
	}
	for i, name := range found.stored {
		dtype, err := checkTensor(b.source, name, want)
		if err != nil {
			return nil, err
		}
		if i > 0 && dtype != found.dtype {
			dtype = oa.F32
		}
		found.dtype, b.stored[name] = dtype, true
	}
	return found, nil
}

func (b *Bound) converts(t *Tensor) bool { return t.Conversion != nil && !b.Layout.Converted }

func (b *Bound) storedShape(t *Tensor) []int {
	if b.converts(t) {
		return t.Conversion.Shape
	}
	return t.Shape
}

func checkTensor(source Source, name string, want []int) (oa.DType, error) {
	dtype, shape, err := source.Info(name)
	switch {
	case err != nil:
		return 0, err
	case !slices.Equal(shape, want):
		return 0, fmt.Errorf("tensor %q has the %w: it is %v, and the settings imply %v", name, oa.ErrShape, shape, want)
	case !slices.Contains([]oa.DType{oa.F16, oa.BF16, oa.F32, oa.F64}, dtype):
		return 0, fmt.Errorf("tensor %q is %v, and weights that are not floats are %w", name, dtype, oa.ErrUnsupported)
	}
	return dtype, nil
}

// tie does as transformers does: either tensor serves for both, unless the checkpoint has both and they differ.
func (b *Bound) tie(e *oa.Engine, t *Tensor) error {
	if b.find(t) == nil {
		b.ties[t] = t.TiedTo
		return nil
	}
	if b.find(t.TiedTo) == nil {
		b.ties[t.TiedTo] = t
		return nil
	}
	_, err := oa.Scope(func() ([]*oa.Matrix, error) {
		var both [2]*oa.Matrix
		for i, each := range []*Tensor{t.TiedTo, t} {
			found, err := b.bind(each)
			if err != nil {
				return nil, err
			}
			both[i] = oa.Chain(b.load(e, found))
		}
		same, err := sameValues(both[0], both[1])
		if same {
			b.ties[t] = t.TiedTo
		}
		return nil, err
	})
	return err
}

// sameValues compares a few rows at a time, so that it needs little memory and stops early.
func sameValues(a, b *oa.Matrix) (same bool, err error) {
	same, err = true, cmp.Or(a.Err(), b.Err())
	step := max(1<<20*a.Size(0)/max(a.NumElements(), 1), 1)
	for start := 0; same && err == nil && start < a.Size(0); start += step {
		_, err = oa.Scope(func() ([]*oa.Matrix, error) {
			rows := func(m *oa.Matrix) *oa.Matrix { return m.Narrow(0, start, min(start+step, m.Size(0))).Cast(oa.F32) }
			differing, err := rows(a).Ne(rows(b)).Cast(oa.F32).Sum(oa.AllAxes).Item()
			same = differing == 0
			return nil, err
		})
	}
	return same && err == nil, err
}

var inLayer = regexp.MustCompile(`^(.*?\.)\d+\.`)

func (b *Bound) checkUnused() error {
	usedLayers := map[string]bool{}
	for name, used := range b.stored {
		if used {
			usedLayers[inLayer.FindString(name)] = true
		}
	}
	var unused []string
	for name, used := range b.stored {
		layer := inLayer.FindStringSubmatch(name)
		// The settings may ask for fewer layers than were saved.
		if cut := layer != nil && !usedLayers[layer[0]] && usedLayers[layer[1]+"0."]; !used && !cut && !b.Skips(name) {
			unused = append(unused, name)
		}
	}
	if len(unused) == 0 {
		return nil
	}
	return fmt.Errorf("the weights have tensor %q, which is one of %d that the model of config.json has no use for: "+
		"a task's head, or any other addition, is %w", slices.Min(unused), len(unused), oa.ErrUnsupported)
}

// Skips reports whether a tensor of that name may go unused.
func (b *Blueprint) Skips(name string) bool {
	return slices.ContainsFunc(b.Skipped, func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // a malformed pattern skips nothing
		return matches
	})
}
