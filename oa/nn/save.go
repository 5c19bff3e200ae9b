package nn

import (
	"fmt"
	"maps"
	"strings"

	"github.com/scoria-ml/scoria/internal/migrate"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

// The metadata that says how a file's tensors are named and laid out. Version 2 added AdamW's count for each parameter.
const versionKey, firstVersion, lastVersion = "scoria_nn_version", "1", "2"

// Save writes the module's state to a safetensors file, with optional metadata such as the names of classes. It
// replaces the file atomically.
func Save(path string, m Module, metadata map[string]string) error {
	state := stateOf(m)
	if len(state) == 0 {
		return tensor.Errorf(oa.ErrArgument, "nn.Save", "the module has no state")
	}
	all := map[string]string{}
	maps.Copy(all, metadata)
	all[versionKey] = firstVersion
	for name := range state {
		if _, _, counts := migrate.SourcesOfCount(name, migrate.Has(state)); counts {
			all[versionKey] = lastVersion
		}
	}
	if err := safetensors.Save(path, state, all); err != nil {
		return fmt.Errorf("nn.Save: %w", err)
	}
	return nil
}

// Load fills the module from a file that [Save] wrote, or from a PyTorch state_dict in a safetensors file, and returns
// the file's metadata. It writes in place, so plans that use the module stay valid. It changes nothing unless the file
// has exactly the module's names and shapes, but for tied weights, which need only one of their names. For a part of a
// file, use [Restore].
func Load(path string, m Module) (metadata map[string]string, err error) {
	file, err := safetensors.Open(path)
	if err != nil {
		return nil, fmt.Errorf("nn.Load: %w", err)
	}
	defer file.Close()
	call, state, metadata := "nn.Load: "+path, stateOf(m), file.Metadata()
	if found, ours := metadata[versionKey]; ours && found != firstVersion && found != lastVersion {
		return nil, tensor.Errorf(oa.ErrUnsupported, call, "the file has version %q, but this Scoria reads up to %s", found, lastVersion)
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
