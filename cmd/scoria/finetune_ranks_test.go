//go:build mpi

package main

import (
	"math"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/mpitest"
)

func TestRanksFinetuneAsOneProcess(t *testing.T) {
	data := patternFile(t)
	job := func() []string {
		return tinyFinetuning(data, t.TempDir(), "--steps", "4", "--batch", "3", "--precision", "f32", "--json")
	}
	want := decoded[finetuneResults](t, []byte(expectSuccess(t, job()...).stdout))
	o := finished(t, underMpirun(t, mpitest.Local(), ranks(2, job())))
	if o.status != 0 || strings.Count(o.stderr, "Training ") != 1 {
		t.Fatalf("want success, and one rank that prints: %+v", o)
	}
	if got := decoded[finetuneResults](t, []byte(o.stdout)); got.Ranks != 2 || math.Abs(*got.ValidationLoss-*want.ValidationLoss) > 1e-4 {
		t.Errorf("got %s, want a validation loss of %v", o.stdout, *want.ValidationLoss)
	}
}
