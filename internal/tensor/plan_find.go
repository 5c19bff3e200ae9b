package tensor

import (
	"context"
	"errors"

	"github.com/scoria-ml/scoria/internal/abi"
)

// findFitting lends the loosest program, from that fit on, that is right for these inputs.
func (p *Plan) findFitting(ctx context.Context, name string, inputs []*Tensor, loosest fit) (*cached, error) {
	key, faithful := keyOf(inputs, loosest)
	entry, err := p.find(ctx, name, key, inputs, loosest)
	// A view or a write that a dense stand-in refuses may be possible of the input itself.
	refused := errors.Is(err, abi.ErrShape) || errors.Is(err, abi.ErrArgument)
	if loosest >= faithful || !refused && (err != nil || !entry.needsLayouts) {
		return entry, err
	}
	if err == nil {
		p.cache.giveBack(entry)
	}
	return p.findFitting(ctx, name, inputs, faithful)
}

// find lends the program of that key whose guards hold, after tracing it if there is none.
func (p *Plan) find(ctx context.Context, name, key string, inputs []*Tensor, fit fit) (*cached, error) {
	intact := func(entry *cached) bool {
		return entry.guards.hold(inputs) && (entry.orphaned.Load() || !entry.guards.anyClosed())
	}
	if entry := p.cache.lend(key, intact); entry != nil {
		return entry, nil
	}
	select {
	case p.tracing <- struct{}{}:
		defer func() { <-p.tracing }()
	case <-ctx.Done():
		return nil, context.Canceled
	}
	if entry := p.cache.lend(key, intact); entry != nil {
		return entry, nil
	}

	compiled, err := compile(name, p.f, inputs, fit, p.unsettled)
	if errors.Is(err, abi.ErrClosed) {
		// Nothing has taken the place of a tensor that was closed, and the program still has its storage.
		if entry := p.cache.lend(key, func(entry *cached) bool { return entry.guards.hold(inputs) }); entry != nil {
			entry.orphaned.Store(true)
			return entry, nil
		}
	}
	if err != nil {
		return nil, err
	}
	// A function that has changed what it relies on would do something else next time. But it may only have changed a
	// value and put it back, which the next trace can tell by noting that value from its very start.
	settled := compiled.guards.hold(inputs)
	if !settled {
		p.unsettled = compiled.guards.values
	}
	return p.cache.add(key, compiled, settled), nil
}
