package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/scoria-ml/scoria/cmd/internal/train"
	"github.com/scoria-ml/scoria/internal/runfolder"
	"github.com/scoria-ml/scoria/internal/tensorfile"
)

const plotName = runfolder.PlotName

// claimOut finds out before training whether a checkpoint can be saved. It gives no folder if this rank will save none.
func (o *trainOptions) claimOut(resumed *train.Checkpoint) (*train.Folder, error) {
	if o.out == "" || !o.team.Leads() {
		return nil, nil
	}
	plotPath := filepath.Join(o.out, plotName)
	if _, err := os.Lstat(plotPath); err == nil && !runfolder.IsCheckpoint(o.out) {
		return nil, fmt.Errorf("%s belongs to no checkpoint and would be replaced; move it away or choose another --out", plotPath)
	}
	return train.Claim(o.out, resumed)
}

// checkProfile finds out before training whether the trace can be written, and over nothing but an earlier trace.
func (o *trainOptions) checkProfile() error {
	if !o.team.Leads() {
		o.profile = ""
	}
	if o.profile == "" {
		return nil
	}
	if name := filepath.Base(o.profile); runfolder.IsCheckpointName(name) || strings.EqualFold(name, plotName) {
		return fmt.Errorf("--profile would replace %s, which is a name of a checkpoint's: choose another", name)
	}
	existing, _ := os.Stat(o.profile)
	if text, err := os.Stat(o.text); err == nil && os.SameFile(existing, text) {
		return errors.New("--profile would replace the text")
	}
	if file, size, err := tensorfile.Open(o.profile); err == nil {
		defer file.Close()
		if start, _ := io.ReadAll(io.LimitReader(file, 256)); size > 0 && !bytes.Contains(start, []byte(`"traceEvents"`)) {
			return fmt.Errorf("--profile would replace %s, which is not a trace", o.profile)
		}
	}
	trial := errors.New("only a trial")
	if err := writeFile(o.profile, func(io.Writer) error { return trial }); !errors.Is(err, trial) {
		return err
	}
	return nil
}

func writeFile(path string, write func(io.Writer) error) error {
	if err := tensorfile.Replace(path, write); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

// saveCheckpoint saves the state if it has not diverged. Without --out it only checks.
func (r *trainRun) saveCheckpoint() error {
	defer func() { r.lastSave = time.Now() }()
	switch err := r.guard.Check(); {
	case err != nil || r.out == "":
		return err
	case r.folder == nil:
		return r.trainer.Save(r.out) // this rank's part
	}
	if err := r.folder.Save(r.trainer); err != nil {
		return err
	}
	if err := savePlot(r.out, "nats a byte", r.trainer.Losses(), nil); err != nil {
		r.warn(err) // the checkpoint holds the losses
	}
	return nil
}

// saveOnTheWay lets the run go on after a failure that the next save may not meet, since to stop would lose its steps.
func (r *trainRun) saveOnTheWay() error {
	err := r.saveCheckpoint()
	if errors.Is(err, train.ErrWorse) || errors.Is(err, runfolder.ErrNotSaved) {
		r.warn(fmt.Errorf("step %d is not saved: %w", r.done(), err))
		return nil
	}
	return err
}

func (r *trainRun) warn(err error) {
	if r.team.Leads() {
		warn(err)
	}
}

func warn(err error) { printError(fmt.Errorf("warning: %w", err)) }

func (r *trainRun) saveProfile() error {
	if r.profile == "" {
		return nil
	}
	fmt.Fprintln(os.Stderr, r.kernels)
	return writeFile(r.profile, r.kernels.WriteChromeTrace)
}
