package checkpoint

import (
	"maps"
	"sync"

	"github.com/scoria-ml/scoria/internal/system"
	"github.com/scoria-ml/scoria/oa"
)

// skippedTensors are those that a model has no use for, such as a part that reads images, but that belong in a saved copy.
// They are all that a filled model needs its source for.
type skippedTensors struct {
	sync.Mutex
	held map[string]*oa.Matrix // once the source has been closed for a save
}

func (b *Bound) skippedNames() (names []string) {
	for name, used := range b.stored {
		if !used && b.Skips(name) {
			names = append(names, name)
		}
	}
	return names
}

// Release closes the source of a filled model, unless a save would need it. An open file takes room after it is
// removed, and on Windows cannot be removed.
func (b *Bound) Release() error {
	if b.Layout.Converted || len(b.skippedNames()) == 0 {
		return b.source.Close()
	}
	return nil
}

// addSkipped adds them to the tensors of a save, which may be about to replace the source's file.
func (b *Bound) addSkipped(e *oa.Engine, tensors map[string]*oa.Matrix) (err error) {
	b.skipped.Lock()
	defer b.skipped.Unlock()
	loaded := b.skipped.held
	if loaded == nil {
		loaded = map[string]*oa.Matrix{}
		for _, name := range b.skippedNames() {
			if loaded[name], err = b.source.Load(e, name); err != nil {
				return err
			}
		}
	}
	if maps.Copy(tensors, loaded); system.RemovesOpenFiles {
		return nil
	}
	for _, m := range loaded {
		m.Keep()
	}
	b.skipped.held = loaded
	return b.source.Close()
}

// Close closes the source.
func (b *Bound) Close() error {
	b.skipped.Lock()
	defer b.skipped.Unlock()
	for _, m := range b.skipped.held {
		_ = m.Close()
	}
	return b.source.Close()
}
