package train

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/runfolder"
	"github.com/scoria-ml/scoria/oa"
)

// fixture was written by version 1 of the format, and must never be made again.
const fixture = "testdata/version1"

func expectSameState(t *testing.T, got, want *Trainer) {
	t.Helper()
	state := got.stateWith(nil)
	for name, m := range want.stateWith(nil) {
		if name != lossesName && !bytes.Equal(must(state[name].Bytes()), must(m.Bytes())) {
			t.Errorf("%s differs", name)
		}
	}
}

func copyOfFixture(t *testing.T) string {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(fixture)))
	return dir
}

func edit(t *testing.T, path string, change func([]byte) []byte) {
	check(t, os.WriteFile(path, change(must(os.ReadFile(path))), 0o600))
}

func namesIn(dir string) (names []string) {
	for _, entry := range must(os.ReadDir(dir)) {
		names = append(names, entry.Name())
	}
	return names
}

func TestResumingGivesTheSameBits(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		// The cosine undercuts the warm-up in the last steps, so their rate depends on the original total.
		c, dir := small, t.TempDir()
		c.Steps = 10
		stopped := trained(t, e, c, false, 4)
		check(t, stopped.Sample(context.Background(), &strings.Builder{}, "", Sampling{Tokens: 1, Temperature: 1, TopP: 1}))
		check(t, stopped.Save(dir))
		straight := trained(t, e, c, false, c.Steps)

		checkpoint := must(Open(dir))
		resumed := must(checkpoint.Resume(e, checkpoint.Config.Steps, foxText(t)))
		advance(resumed, c.Steps-checkpoint.Step)
		expectLosses(t, resumed, straight, 0)
		expectSameState(t, resumed, straight)
	})
}

func TestVersion1StillOpens(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		checkpoint := must(Open(fixture))
		trainer := must(checkpoint.Resume(e, checkpoint.Config.Steps+1, foxText(t)))
		// What the run that wrote the fixture printed.
		const validationLoss = 0.480147
		if got := must(trainer.Validate(context.Background())).Loss; math.Abs(got-validationLoss) > 1e-4 {
			t.Errorf("the validation loss is %v, want %v", got, validationLoss)
		}
		if loss := must(trainer.Step()); len(trainer.Losses()) != checkpoint.Step+1 || loss > trainer.Losses()[0]/2 {
			t.Errorf("the losses are %v", trainer.Losses())
		}
		for name := range trainer.parameters {
			if count := must(trainer.optimizer.State()["steps."+name].Item()); int(count) != checkpoint.Step+1 {
				t.Errorf("%s has taken %v steps", name, count)
			}
		}
	})
}

func TestAManifestMayBeLaidOutAnew(t *testing.T) {
	dir := copyOfFixture(t)
	edit(t, filepath.Join(dir, runfolder.ManifestName), func(data []byte) []byte {
		var sorted map[string]any
		check(t, json.Unmarshal(data, &sorted))
		return append([]byte("\ufeff"), must(json.MarshalIndent(sorted, "\r", "\t"))...)
	})
	must(Open(dir))
}

func TestDamageIsFound(t *testing.T) {
	tensorsName := must(Open(fixture)).TensorsName()
	halve := func(data []byte) []byte { return data[:len(data)/2] }
	replace := func(old, with string) func([]byte) []byte {
		return func(data []byte) []byte { return bytes.Replace(data, []byte(old), []byte(with), 1) }
	}
	for _, c := range []struct {
		file   string
		change func([]byte) []byte
		want   string
	}{
		{tensorsName, halve, "damaged"},
		{tensorsName, func(data []byte) []byte { data[len(data)-9] ^= 1; return data }, "damaged"},
		{runfolder.ManifestName, halve, "damaged"},
		{runfolder.ManifestName, replace(`"seed": 1`, `"seed": 2`), "damaged"},
		{runfolder.ManifestName, replace(`"version": 1`, `"version": 4`), "has version 4"},
		{runfolder.ManifestName, replace(small.Format().Name, "other"), "not written by scoria train"},
	} {
		dir := copyOfFixture(t)
		edit(t, filepath.Join(dir, c.file), c.change)
		_, err := Open(dir)
		expectError(t, err, c.want)
	}
	dir := copyOfFixture(t)
	check(t, os.Remove(filepath.Join(dir, tensorsName)))
	_, err := Open(dir)
	expectError(t, err, "is missing")
}

func TestSaveReplacesOnlyTheCheckpoint(t *testing.T) {
	dir, others := copyOfFixture(t), []string{"checkpoint-0123456789abcdef.safetensors", "config.json", "model.safetensors"}
	for _, name := range others {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600))
	}
	trainer := trained(t, enginetest.Open(t, "cpu"), small, false, 1)
	// The second time, the new tensors have the name of the old.
	for range 2 {
		folder := must(Claim(dir, must(Open(dir))))
		check(t, folder.Save(trainer))
		folder.Release()
		checkpoint := must(Open(dir))
		want := slices.Sorted(slices.Values(append(others, runfolder.ManifestName, checkpoint.TensorsName())))
		if checkpoint.Config != small || !slices.Equal(namesIn(dir), want) {
			t.Errorf("got %v with %+v", namesIn(dir), checkpoint.Config)
		}
	}
	check(t, os.WriteFile(filepath.Join(dir, runfolder.ManifestName), []byte(`{"epoch": 3}`), 0o600))
	expectError(t, trainer.Save(dir), "not written by scoria train")
}

func TestAFailedSaveKeepsTheOldCheckpoint(t *testing.T) {
	dir, e := copyOfFixture(t), enginetest.Open(t, "cpu")
	trainer := trained(t, e, small, false, 1)
	check(t, trainer.head.Weight.Close())
	expectError(t, trainer.Save(dir), "closed")
	if must(Open(dir)).Manifest != must(Open(fixture)).Manifest || !slices.Equal(namesIn(dir), namesIn(fixture)) {
		t.Errorf("the folder now has %v", namesIn(dir))
	}
}
