package finetune

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/system"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/trainable"
	"github.com/scoria-ml/scoria/oa/nn"
)

var inBlock = regexp.MustCompile(`\.\d+\.`)

// projections returns the names of the linear layers in the blocks. A router is not among them: transformers has none that
// PEFT could adapt.
func projections(model nn.Module) (names []string) {
	routers := map[*nn.Linear]bool{}
	for name, module := range nn.Modules(model) {
		switch module := module.(type) {
		case *nn.Mixture:
			router, _ := module.Router.(*nn.Linear)
			routers[router] = true
		case *nn.Linear:
			if !routers[module] && inBlock.MatchString(name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func lastWords(names []string) (words []string) {
	for _, name := range names {
		words = append(words, path.Ext(name)[1:])
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// adapt makes parameters of what is to be trained, and returns the targets.
func adapt(m *trainable.Model, c config) (targets []string, _ error) {
	if c.Full {
		if err := checkRoomForAll(m.Whole); err != nil {
			return nil, err
		}
		return nil, unfreeze(m.Whole, m.Whole)
	}
	names := projections(m.Whole)
	if targets = lastWords(names); c.Targets != "" {
		targets = strings.Split(c.Targets, ",")
	}
	ends := func(name, target string) bool { return strings.HasSuffix("."+name, "."+target) }
	for _, target := range targets {
		if !slices.ContainsFunc(names, func(name string) bool { return ends(name, target) }) {
			return nil, refuse("the target %.60q is none of the blocks' projections, which are %s", target, strings.Join(lastWords(names), ", "))
		}
	}
	random, modules := rand.NewPCG(c.Seed, streamOfWeights), maps.Collect(nn.Modules(m.Whole))
	for _, name := range names {
		if !slices.ContainsFunc(targets, func(target string) bool { return ends(name, target) }) {
			continue
		}
		lora, err := newLoRA(modules[name].(*nn.Linear), c, random)
		if err == nil {
			err = nn.Replace(m.Whole, name, lora)
		}
		if err != nil {
			return nil, err
		}
	}
	if m.Head != nil {
		return targets, unfreeze(m.Whole, m.Head)
	}
	return targets, nil
}

// checkRoomForAll refuses a model that cannot fit, since the system would grant the memory and then kill the process.
func checkRoomForAll(model nn.Module) error {
	const bytesForEach = 16 // the weight, its gradient and two moments
	need, seen := 0.0, map[*oa.Matrix]bool{}
	for _, m := range model.State() {
		if !seen[m] && !m.Engine().Device().IsGPU() {
			need, seen[m] = need+bytesForEach*float64(m.NumElements()), true
		}
	}
	if have := float64(system.TotalMemory()); have > 0 && need > have {
		return fmt.Errorf("%w: full training needs more than %.0f GB, and this machine has %.0f GB: train LoRA layers", oa.ErrOutOfMemory, need/1e9, have/1e9)
	}
	return nil
}

// unfreeze frees the narrow matrices that F32 copies replace.
func unfreeze(whole, part nn.Module) error {
	before := part.State()
	if err := nn.Unfreeze(part); err != nil {
		return err
	}
	kept := map[*oa.Matrix]bool{}
	for _, m := range whole.State() {
		kept[m] = true
	}
	for _, m := range before {
		if !kept[m] {
			_ = m.Close()
		}
	}
	return nil
}

// newLoRA is nn.NewLoRA from a generator of the run's own, since the engine's may be in use.
func newLoRA(base *nn.Linear, c config, random *rand.PCG) (*nn.LoRA, error) {
	e, out, in := base.Weight.Engine(), base.Weight.Size(0), base.Weight.Size(1)
	values := make([]float32, c.Rank*in)
	for i := range values {
		values[i] = float32(float64(int64(random.Uint64())) / (1 << 63) / math.Sqrt(float64(in)))
	}
	down, up := oa.Chain(oa.FromF32On(e, []int{c.Rank, in}, values)), oa.Chain(oa.Zeros(e, []int{out, c.Rank}))
	lora := &nn.LoRA{Base: base, A: &nn.Linear{Weight: down}, B: &nn.Linear{Weight: up}, Scale: c.Alpha / float64(c.Rank)}
	return lora, cmp.Or(down.SetRequiresGrad(true), up.SetRequiresGrad(true))
}

// usualRate falls with the root of the model's width. Training all the weights takes a tenth of it, and a classifier half.
func usualRate(m *trainable.Model, c config) float64 {
	width := 1
	for _, module := range nn.Modules(m.Whole) {
		if table, is := module.(*nn.Embedding); is {
			width = max(width, table.Weight.Size(1))
		}
	}
	rate := 0.024 / math.Sqrt(float64(width))
	if c.Full {
		rate /= 10
	}
	if m.Head != nil {
		rate /= 2
	}
	return rate
}

// fingerprint tells one model's weights from another's by a row of each matrix, so that it costs little at any size.
func fingerprint(model nn.Module) (string, error) {
	hash, state := sha256.New(), model.State()
	for _, name := range slices.Sorted(maps.Keys(state)) {
		err := scoped(func() error {
			m := state[name]
			for axis := range m.Rank() - 1 {
				m = m.Narrow(axis, m.Size(axis)/2, m.Size(axis)/2+1)
			}
			values, err := m.ReadF32()
			fmt.Fprintln(hash, name, state[name].Shape())
			hash.Write(tensor.AsBytes(values))
			return err
		})
		if err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), nil
}
