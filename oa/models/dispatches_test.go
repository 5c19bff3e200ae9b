package models_test

import (
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa/models"
)

// A large GPU would otherwise spend its time launching.
func TestATokenTakesFewDispatches(t *testing.T) {
	t.Setenv("SCORIA_VULKAN_TUNING", "units=132")
	e := enginetest.Open(t, "vulkan")
	// The others embed the token, work out the logits, expose -Inf in them, and sample.
	const layers, others = 2, 6
	for fixture, perLayer := range map[string]int64{"gemma3_text": 7, "granitemoe": 11} {
		m := loadDecoder(t, e, "testdata/"+fixture)
		cost := func(tokens int) (dispatches, waits int64) {
			before := e.Stats()
			options := models.GenerateOptions{MaxTokens: tokens, IgnoreEnd: true, NoSpeculation: true, Temperature: 1, TopK: 9, TopP: 0.9}
			for _, err := range m.GenerateFromIDs(t.Context(), []int32{5}, options) {
				must(t, err)
			}
			return e.Stats().Dispatches - before.Dispatches, e.Stats().HostWaits - before.HostWaits
		}
		cost(1)
		dispatches, waits := cost(2)
		moreDispatches, moreWaits := cost(3)
		if got := moreDispatches - dispatches; got > layers*perLayer+others || moreWaits-waits != 1 {
			t.Errorf("%s: a token takes %d dispatches and %d waits", fixture, got, moreWaits-waits)
		}
	}
}
