package family

import (
	"strings"

	"github.com/scoria-ml/scoria/internal/pyjson"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
)

// sliding is the settings of a family in which layers may see only the latest tokens.
type sliding struct {
	Window     pyjson.Limit `json:"sliding_window"`
	LayerTypes []string     `json:"layer_types"`
}

// windowOf returns a layer's window, or 0 if it sees all. Without layer_types, usually says whether it has one.
func (s *sliding) windowOf(b *Builder, layer int, usually bool) int {
	b.Require(s.Window >= 0, "sliding_window must be positive or null, got %d", s.Window)
	switch {
	case s.LayerTypes == nil && usually:
		return int(s.Window)
	case s.LayerTypes == nil:
	case layer >= len(s.LayerTypes):
		b.Require(false, "layer_types has %d entries, fewer than num_hidden_layers", len(s.LayerTypes))
	case s.LayerTypes[layer] == "sliding_attention":
		b.Require(s.Window > 0, "layer_types has sliding_attention, but no sliding_window is in use")
		return int(s.Window)
	case s.LayerTypes[layer] != "full_attention" && s.LayerTypes[layer] != "attention":
		b.fail(checkpoint.Unsupported("layer_types", s.LayerTypes[layer]))
	}
	return 0
}

// everyWindow is windowOf for a family whose layers are all alike.
func (s *sliding) everyWindow(b *Builder, layer int) int {
	if window := s.windowOf(b, layer, true); window != int(s.Window) {
		b.Refuse("layer_types")
	}
	return int(s.Window)
}

// sameLayers returns the layer_types in which every layer is of that kind.
func (c *llama) sameLayers(kind string) string {
	return "[" + strings.TrimSuffix(strings.Repeat(`"`+kind+`",`, c.Layers), ",") + "]"
}
