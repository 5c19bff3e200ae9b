//go:build linux

package main

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"
)

func TestEachMissFailsTheSoak(t *testing.T) {
	for want, change := range map[string]func(*report){
		"p50 50.00 s, p99 99.00 s": nil,
		"FAIL answers: 1 failed":   func(r *report) { r.add(*failure(errors.New("reset"))) },
		"within 2.0e-05":           func(r *report) { r.add(outcome{kind: answered, difference: 2e-5}) },
		"within NaN":               func(r *report) { r.add(outcome{kind: answered, difference: math.NaN()}) },
		"FAIL memory":              func(r *report) { r.resident[2] = 106 },
		"FAIL throughput":          func(r *report) { r.offlineTokens = 112 },
	} {
		r := &report{
			resident: []int64{50, 100, 104, 101, 100}, files: []int64{9}, served: time.Second,
			offline: time.Second, offlineTokens: 111, offlineRates: []float64{111},
		}
		for i := range 100 {
			r.add(outcome{kind: answered, tokens: 1, latency: time.Duration(100-i) * time.Second, difference: 1e-5})
		}
		if change != nil {
			change(r)
		}
		var text strings.Builder
		if passed := r.print(&text); passed != (change == nil) || !strings.Contains(text.String(), want) {
			t.Errorf("want %q; passed is %v with\n%s", want, passed, &text)
		}
	}
}
