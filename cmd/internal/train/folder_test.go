package train

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
)

func TestClaimRemovesWhatAKilledRunLeft(t *testing.T) {
	dir, other := copyOfFixture(t), t.TempDir()
	check(t, trained(t, enginetest.Open(t, "cpu"), small, false, 1).Save(other))
	stray := must(Open(other)).TensorsName()
	check(t, os.Rename(filepath.Join(other, stray), filepath.Join(dir, stray)))
	check(t, os.Mkdir(filepath.Join(dir, ".checkpoint-123"), 0o700))
	for _, name := range []string{".checkpoint-123/tensors", ".checkpoint.json456", ".checkpoint-staged", ".checkpoint-lock", ".checkpoint-notes"} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600))
	}
	must(Claim(dir, must(Open(dir)))).Release()
	if got := namesIn(dir); !slices.Equal(got, append([]string{".checkpoint-notes"}, namesIn(fixture)...)) {
		t.Errorf("the folder has %v", got)
	}
}

func TestSaveLeavesACheckpointThatAppearedMeanwhile(t *testing.T) {
	dir := t.TempDir()
	folder := must(Claim(dir, nil))
	defer folder.Release()
	check(t, os.CopyFS(dir, os.DirFS(fixture)))
	expectError(t, folder.Save(trained(t, enginetest.Open(t, "cpu"), small, false, 1)), "another run has saved there")
	if must(Open(dir)).Manifest != must(Open(fixture)).Manifest {
		t.Error("the checkpoint was replaced")
	}
}

func TestGuardFindsWhatAStepsLossCannot(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		for name, spoil := range map[string]func(*Trainer) error{
			"a model that has forgotten": func(trainer *Trainer) error {
				return oa.NoGrad(trainer.parameters["head.weight"].Zero)
			},
			"the row of a byte that the text lacks": func(trainer *Trainer) error {
				return oa.NoGrad(func() error { return trainer.parameters["embedding.weight"].Set(0, math.NaN()) })
			},
			"the optimiser": func(trainer *Trainer) error {
				return trainer.optimizer.State()["square.head.weight"].Set(0, math.Inf(1))
			},
		} {
			checkpoint := must(Open(fixture))
			trainer := must(checkpoint.Resume(e, checkpoint.Step, foxText(t)))
			guard := must(NewGuard(trainer))
			check(t, guard.Check())
			check(t, spoil(trainer))
			if err := guard.Check(); !errors.Is(err, ErrDiverged) {
				t.Errorf("%s: got %v", name, err)
			}
		}
	})
}
