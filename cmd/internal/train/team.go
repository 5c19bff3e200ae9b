package train

import (
	"strings"

	"github.com/scoria-ml/scoria/internal/comm"
	"github.com/scoria-ml/scoria/internal/ranks"
)

// Team is the ranks that train one model, each on its share of every batch. They all make the same calls on their
// trainers. The zero value is a lone process.
type Team struct {
	Comm comm.Comm
	// ExpertParallel gives each rank a share of the experts, where otherwise each has a copy of all.
	ExpertParallel bool
}

func (team Team) group() ranks.Group { return ranks.Group{Comm: team.Comm} }

// Size returns the number of ranks.
func (team Team) Size() int { return team.group().Size() }

func (team Team) rank() int { return team.group().Rank() }

// Leads reports whether this is the rank that prints and writes files.
func (team Team) Leads() bool { return team.group().Leads() }

func (team Team) shareOf(rank, count int) (first, end int) { return team.group().ShareOf(rank, count) }

func (team Team) share(count int) (first, end int) { return team.shareOf(team.rank(), count) }

func (team Team) spreadsExperts() bool { return team.ExpertParallel && team.Size() > 1 }

// spreads reports whether each rank holds only its experts' part of the weights, or optimiser state, of that name.
func (team Team) spreads(name string) bool {
	return team.spreadsExperts() && !strings.HasPrefix(name, "optimizer.steps.") &&
		(strings.HasSuffix(name, ".moe.up") || strings.HasSuffix(name, ".moe.down"))
}

// LeastBytes returns a lower bound on the memory that this rank needs.
func (team Team) LeastBytes(c Config) float64 {
	c.Batch /= team.Size()
	if team.spreadsExperts() {
		c.Experts /= team.Size()
	}
	return c.LeastBytes()
}

// Any reports whether the condition holds on any rank.
func (team Team) Any(condition bool) (bool, error) {
	holds, err := team.AnyOfEach(condition)
	return holds[0], err
}

// AnyOfEach is Any for several conditions, in one meeting.
func (team Team) AnyOfEach(conditions ...bool) ([]bool, error) {
	return team.group().AnyOfEach(conditions...)
}

func (team Team) agreeOn(doing string, settings ...string) error {
	return team.group().AgreeOn(doing, settings...)
}

func (team Team) agreeOnJob(c Config, text *Text) error {
	if err := c.Check(); err != nil {
		return err
	}
	return team.group().AgreeOnJob(struct {
		Config
		ExpertParallel bool   `json:"expert-parallel"`
		Text           string `json:"text"`
	}{c, team.ExpertParallel, "with SHA-256 " + text.source.SHA256[:16]})
}
