package models

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/causal"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/offload"
	"github.com/scoria-ml/scoria/oa/models/internal/schedule"
)

// WithDeviceBytes bounds the weights that a decoder puts on a Vulkan device, so as to leave room for other things. The
// rest run on the CPU: see [Decoder.Placement]. Norms always stay. Zero is as much as fits.
func WithDeviceBytes(bytes int64) Option { return func(s *settings) { s.deviceBytes = bytes } }

// Placement says which of a decoder's layers run on the CPU for lack of room on its device. It is zero if none do.
type Placement struct {
	// DeviceBytes and CPUBytes are those of the weights on each side.
	DeviceBytes, CPUBytes int64
	// Layers lists those on the CPU, as in "the embedding, 12 of 32 feed-forward layers".
	Layers string
}

// String returns a sentence for people to read.
func (p Placement) String() string {
	if p.CPUBytes == 0 {
		return "the whole model is on its device"
	}
	return fmt.Sprintf("the model does not fit its device, so %.1f of its %.1f MB run on the CPU: %s",
		float64(p.CPUBytes)/1e6, float64(p.CPUBytes+p.DeviceBytes)/1e6, p.Layers)
}

// Placement tells whether the model fitted its Vulkan device, beside a KV cache of 4,096 tokens or of [WithCacheBytes].
//
// What does not fit runs on an engine of the decoder's own on the CPU: first the embedding, then experts, feed-forward
// layers, the head, and the projections of attention. The decoder's engine logs a warning. Such a model cannot be trained,
// and in [Decoder.Model] each of those layers is wrapped in another.
func (m *Decoder) Placement() Placement {
	if !m.loaded() {
		return Placement{}
	}
	return describePlacement(m.placement)
}

func describePlacement(p *offload.Placement) Placement {
	if p == nil || p.CPUBytes == 0 {
		return Placement{}
	}
	var layers []string
	for kind, name := range []string{
		offload.Projections: "layers' attention projections", offload.Head: "the head", offload.FeedForward: "feed-forward layers",
		offload.Experts: "layers of experts", offload.Embedding: "the embedding",
	} {
		if !strings.HasPrefix(name, "the ") {
			name = fmt.Sprintf("%d of %d %s", p.Moved[kind], p.Total[kind], name)
		}
		if p.Moved[kind] > 0 {
			layers = append(layers, name)
		}
	}
	return Placement{p.DeviceBytes, p.CPUBytes, strings.Join(layers, ", ")}
}

// fillPlaced is fillFrom for a decoder, which may not fit its device. The result is nil on the CPU.
func (s *source) fillPlaced(d causal.Description, from checkpoint.Source, bound *checkpoint.Bound) (*offload.Placement, error) {
	if s.deviceBytes < 0 {
		return nil, fmt.Errorf("%w: the device's bytes must be at least 0, got %d", oa.ErrArgument, s.deviceBytes)
	}
	if s.engine.Device().Spec() == "cpu" {
		return nil, s.fillFrom(from, bound)
	}
	own := cmp.Or(bound.Layout.Cache, oa.F32)
	p, err := offload.Place(s.ctx, s.engine, bound, from, offload.Needs{
		Vocabulary: d.Vocabulary, Context: d.Context, Rows: schedule.MostRows,
		CacheDType: *cmp.Or(s.cache, &own), CacheBytes: s.cacheBytes, MostWeightBytes: s.deviceBytes,
	})
	if err == nil {
		err = s.fillFrom(p, bound)
	}
	if err != nil {
		return p, err
	}
	if p.Connect(); p.CPUBytes == 0 {
		return p, nil
	}
	(*tensor.Engine)(s.engine).Logger().Warn("scoria: "+describePlacement(p).String(), "device", s.engine.Device().Spec())
	// On a full device, texts must wait for pages rather than fail. A cache that grows holds a part of itself twice.
	if room := (s.engine.AvailableBytes() - p.PassBytes) / 8 * 7; s.cacheBytes == 0 && s.deviceBytes == 0 {
		s.cacheBytes = max(room, 1)
	}
	return p, nil
}
