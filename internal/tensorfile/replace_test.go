package tensorfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func writing(text string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}
}

func wantOnly(t *testing.T, path, text string) {
	t.Helper()
	entries, _ := os.ReadDir(filepath.Dir(path))
	if got, err := os.ReadFile(path); string(got) != text || len(entries) != 1 {
		t.Errorf("the file holds %.10q (%v), and its folder %v", got, err, entries)
	}
}

func withoutUnnamedFiles(t *testing.T) {
	working := openUnnamed
	t.Cleanup(func() { openUnnamed = working })
	openUnnamed = func(string) (*os.File, error) { return nil, errors.ErrUnsupported }
}

func TestReplaceIsAllOrNothing(t *testing.T) {
	for range 2 {
		path, text := filepath.Join(t.TempDir(), strings.Repeat("n", 255)), strings.Repeat("new", 100_000)
		if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
			t.Fatal(err)
		}
		before, _ := os.Stat(path)
		if err := Replace(path, func(io.Writer) error { return io.ErrShortWrite }); !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("got %v", err)
		}
		wantOnly(t, path, "old")
		var writers sync.WaitGroup
		for range 3 {
			writers.Go(func() {
				if err := Replace(path, writing(text)); err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		wantOnly(t, path, text)
		if info, _ := os.Stat(path); info.Mode() != before.Mode() {
			t.Errorf("the mode is %v", info.Mode())
		}
		withoutUnnamedFiles(t)
	}
}

// copyNames leaves out the contents, which Windows lets nobody read of a locked file.
func copyNames(to, from string) error {
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		err = errors.Join(err, os.WriteFile(filepath.Join(to, entry.Name()), nil, 0o600))
	}
	return err
}

// A copy of the folder, made during the writing, is what a process killed then would leave.
func TestAKilledWriterLeavesNothingForGood(t *testing.T) {
	for range 2 {
		dir, killed := t.TempDir(), t.TempDir()
		if err := Replace(filepath.Join(dir, "x"), func(io.Writer) error { return copyNames(killed, dir) }); err != nil {
			t.Fatal(err)
		}
		if probe, err := openUnnamed(dir); err == nil {
			if left, _ := os.ReadDir(killed); probe.Close() != nil || len(left) > 0 {
				t.Errorf("it left %v", left)
			}
		}
		if err := Replace(filepath.Join(killed, "x"), writing("next")); err != nil {
			t.Fatal(err)
		}
		wantOnly(t, filepath.Join(killed, "x"), "next")
		withoutUnnamedFiles(t)
	}
}
