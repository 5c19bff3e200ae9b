package nn

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

// The metadata that says how a file's tensors are named and laid out.
const versionKey, version = "scoria_nn_version", "1"

// Save writes the module's state to a safetensors file, with optional metadata such as the names of classes. It
// replaces the file atomically.
func Save(path string, m Module, metadata map[string]string) error {
	state := stateOf(m)
	if len(state) == 0 {
		return tensor.Errorf(oa.ErrArgument, "nn.Save", "the module has no state")
	}
	all := map[string]string{}
	maps.Copy(all, metadata)
	all[versionKey] = version
	if err := safetensors.Save(path, state, all); err != nil {
		return fmt.Errorf("nn.Save: %w", err)
	}
	return nil
}

// Load fills the module from a file that [Save] wrote, or from a PyTorch state_dict in a safetensors file, and returns
// the file's metadata. It writes in place, so plans that use the module stay valid. It changes nothing unless the file
// has exactly the module's names and shapes. For a part of a file, use [Restore].
func Load(path string, m Module) (metadata map[string]string, err error) {
	file, err := safetensors.Open(path)
	if err != nil {
		return nil, fmt.Errorf("nn.Load: %w", err)
	}
	defer file.Close()
	call, state, metadata := "nn.Load: "+path, stateOf(m), file.Metadata()
	if found, ours := metadata[versionKey]; ours && found != version {
		return nil, tensor.Errorf(oa.ErrUnsupported, call, "the file has version %q, but this Scoria reads only %s", found, version)
	}
	delete(metadata, versionKey)
	_, err = oa.Scope(func() (_ []*oa.Matrix, err error) {
		saved := map[string]*oa.Matrix{}
		for _, name := range file.Names() {
			switch target, known := state[name]; {
			case known && target.Err() != nil:
				return nil, target.Err()
			case known:
				if saved[name], err = file.Load(target.Engine(), name); err != nil {
					return nil, fmt.Errorf("nn.Load: %w", err)
				}
			case !strings.HasSuffix(name, "num_batches_tracked"): // a count that only PyTorch's BatchNorm keeps
				return nil, tensor.Errorf(oa.ErrArgument, call, "the module has no place for %q", name)
			}
		}
		return nil, restore(call, state, saved)
	})
	if err != nil {
		return nil, err
	}
	return metadata, nil
}

// Restore copies saved values into the module's state, in place, so plans that use the module stay valid. It ignores
// names that the module lacks, and changes nothing unless each of the module's has a value of its shape and engine.
// Floats of another width are converted.
func Restore(m Module, saved map[string]*oa.Matrix) error {
	return restore("nn.Restore", stateOf(m), saved)
}

func restore(call string, state, saved map[string]*oa.Matrix) error {
	names := slices.Sorted(maps.Keys(state))
	for _, name := range names {
		target, source := state[name], saved[name]
		switch {
		case source == nil:
			return tensor.Errorf(oa.ErrArgument, call, "there is no saved value for %q", name)
		case source.Err() != nil:
			return source.Err()
		case target.Err() != nil:
			return target.Err()
		case !slices.Equal(source.Shape(), target.Shape()):
			return tensor.Errorf(oa.ErrShape, call, "%q has shape %v, but its saved value %v", name, target.Shape(), source.Shape())
		case isFloat(source) != isFloat(target):
			return tensor.Errorf(oa.ErrDType, call, "%q is %v, but its saved value %v", name, target.DType(), source.DType())
		case source.Engine() != target.Engine():
			return tensor.Errorf(oa.ErrEngineMismatch, call, "%q and its saved value are on different engines", name)
		}
	}
	return oa.NoGrad(func() error {
		for _, name := range names {
			if err := state[name].CopyFrom(saved[name]); err != nil {
				return err
			}
		}
		return nil
	})
}

func isFloat(m *oa.Matrix) bool { return m.DType() >= oa.F16 }
