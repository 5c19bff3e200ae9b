package checkpoint

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/scoria-ml/scoria/oa"
)

// Blueprint is what a family has said of a model's tensors while it built the modules. Until they are loaded, an empty
// matrix stands in for each.
type Blueprint struct {
	Config  Settings
	Tensors []*Tensor
	Aliases [][2]string // a piece of a name, and what a checkpoint may have in its place
	Skipped []string    // patterns of tensors that change nothing
	Err     error       // the first
}

// Tensor is a matrix that a model needs. Its name is that of its place in the model's State.
type Tensor struct {
	StandIn    *oa.Matrix
	Shape      []int
	Wide       bool        // it is held in F32, being too small for its width to matter
	Conversion *Conversion // nil if it is stored as it is used
	TiedTo     *Tensor     // whose values it has, unless the checkpoint gives it others
	// It is needed only if the checkpoint has Given, and lacks Unless. Otherwise its field becomes nil.
	Given, Unless *Tensor
	// A stack of experts may be stored as a tensor for each, named by the expert's number and one of these lists.
	Pieces [][]string
}

// Conversion turns a tensor that is stored with that shape into the one that a layer uses, and back.
type Conversion struct {
	Shape      []int
	Load, Save func(*oa.Matrix) *oa.Matrix
}

// Add notes a tensor.
func (b *Blueprint) Add(t Tensor) *Tensor {
	t.StandIn = new(oa.Matrix)
	b.Tensors = append(b.Tensors, &t)
	return &t
}

// TensorOf returns the tensor for which a matrix stands in, or nil.
func (b *Blueprint) TensorOf(standIn *oa.Matrix) *Tensor {
	for _, t := range slices.Backward(b.Tensors) {
		if t.StandIn == standIn {
			return t
		}
	}
	return nil
}

// Spellings returns a name, and then the others that a checkpoint may have for it.
func (b *Blueprint) Spellings(name string) []string {
	all := []string{name}
	for _, alias := range b.Aliases {
		for _, known := range all {
			if other := strings.Replace(known, alias[0], alias[1], 1); !slices.Contains(all, other) {
				all = append(all, other)
			}
		}
	}
	return all
}

// Registry holds the families of one kind of model by their model_type. It is safe for concurrent use.
type Registry[Model any] struct {
	mutex  sync.Mutex
	builds map[string]func(*Blueprint) Model
}

// Register adds a family, or replaces one.
func (r *Registry[Model]) Register(modelType string, build func(*Blueprint) Model) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.builds == nil {
		r.builds = map[string]func(*Blueprint) Model{}
	}
	r.builds[modelType] = build
}

// Names returns the model_type of each family, sorted.
func (r *Registry[Model]) Names() []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Sorted(maps.Keys(r.builds))
}

// Find returns the family that config.json names. The role is the kind of model, in the plural.
func (r *Registry[Model]) Find(role string, config Config) (func(*Blueprint) Model, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	modelType, err := config.ModelType(role, slices.Sorted(maps.Keys(r.builds))...)
	return r.builds[modelType], err
}

// Build has that family describe the model, which needs no weights.
func (r *Registry[Model]) Build(role string, config Config) (model Model, b *Blueprint, err error) {
	build, err := r.Find(role, config)
	if err != nil {
		return model, nil, err
	}
	b = &Blueprint{}
	if b.Config, err = ParseSettings("config.json", config); err != nil {
		return model, nil, err
	}
	model = build(b)
	return model, b, b.Err
}
