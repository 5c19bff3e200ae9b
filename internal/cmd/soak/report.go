//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"
)

// What a soak must achieve.
const (
	tolerance      = 1e-5
	mostMemorySpan = 0.05
	leastRateShare = 0.9
)

// Memory is judged after this share of the run.
const warmUpShare = 0.2

type kind int

const (
	answered kind = iota
	busy
	cancelled
	refused
	failed
	kinds
)

// outcome is what became of one request.
type outcome struct {
	kind          kind
	texts, tokens int
	latency       time.Duration
	difference    float64
	err           error
}

func failure(err error) *outcome { return &outcome{kind: failed, err: err} }

type report struct {
	title    string
	resident []int64 // without files
	files    []int64
	served   time.Duration

	offline                     time.Duration
	offlineTexts, offlineTokens int
	offlineRates                []float64

	mutex         sync.Mutex
	counts        [kinds]int
	texts, tokens int
	latencies     []time.Duration
	difference    float64
	firstFailure  error
}

func (r *report) add(o outcome) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.counts[o.kind]++
	r.firstFailure = cmp.Or(r.firstFailure, o.err)
	if o.kind == answered {
		r.texts, r.tokens, r.latencies = r.texts+o.texts, r.tokens+o.tokens, append(r.latencies, o.latency)
		r.difference = max(r.difference, o.difference)
	}
}

// repeat lets its last request finish, so that all the work that the server did is counted.
func (r *report) repeat(loading context.Context, send func() outcome) {
	for loading.Err() == nil {
		o := send()
		if r.add(o); o.kind == busy || o.kind == failed {
			select {
			case <-time.After(time.Second): // as Retry-After asks
			case <-loading.Done():
			}
		}
	}
}

func (r *report) watchMemory(ctx context.Context, s *server, until time.Duration) error {
	for {
		time.Sleep(min(memoryPause, until-s.now()))
		own, files, err := s.residentBytes()
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		if r.resident, r.files = append(r.resident, own), append(r.files, files); s.now() >= until {
			return nil
		}
	}
}

func (r *report) timeOffline(ctx context.Context, c *corpus) error {
	start := time.Now()
	_, err := c.encoder.Embed(ctx, c.texts)
	took := time.Since(start)
	r.offline, r.offlineTexts, r.offlineTokens = r.offline+took, r.offlineTexts+len(c.texts), r.offlineTokens+c.tokens
	r.offlineRates = append(r.offlineRates, rate(c.tokens, took))
	return err
}

func rate(count int, took time.Duration) float64 { return float64(count) / took.Seconds() }

func tenths(bytes []int64) (megabytes [10]float64) {
	for i := range megabytes {
		megabytes[i] = float64(bytes[(len(bytes)-1)*(i+1)/10]) / 1e6
	}
	return megabytes
}

// printRequests reports whether any was answered.
func (r *report) printRequests(out io.Writer) bool {
	fmt.Fprintf(out, "%s, %.0f s under load\n", r.title, r.served.Seconds())
	fmt.Fprintf(out, "requests: %d answered, %d got 429, %d cancelled, %d malformed and refused, %d failed\n",
		r.counts[answered], r.counts[busy], r.counts[cancelled], r.counts[refused], r.counts[failed])
	if r.firstFailure != nil {
		fmt.Fprintln(out, "the first failure:", r.firstFailure)
	}
	if r.counts[answered] == 0 {
		return false
	}
	slices.Sort(r.latencies)
	percentile := func(p int) float64 { return r.latencies[(len(r.latencies)*p+99)/100-1].Seconds() }
	fmt.Fprintf(out, "latency: p50 %.2f s, p99 %.2f s\n", percentile(50), percentile(99))
	fmt.Fprintf(out, "resident MB at each tenth: %.1f\nand in mapped files: %.1f\n", tenths(r.resident), tenths(r.files))
	return true
}

// verdict prints checks, and remembers whether one failed.
type verdict struct {
	out    io.Writer
	failed bool
}

func (v *verdict) check(ok bool, format string, args ...any) {
	v.failed = v.failed || !ok
	fmt.Fprintln(v.out, map[bool]string{true: "PASS", false: "FAIL"}[ok], fmt.Sprintf(format, args...))
}

func (r *report) checkMemory(v *verdict) {
	warm := r.resident[int(warmUpShare*float64(len(r.resident))):]
	least, most := float64(slices.Min(warm)), float64(slices.Max(warm))
	v.check(most/least-1 <= mostMemorySpan,
		"memory: %.1f to %.1f MB after warm-up, a span of %.1f%% (at most %.0f%%)", least/1e6, most/1e6, 100*(most/least-1), 100*mostMemorySpan)
}

// print reports whether every check of a soak with embeddings passed.
func (r *report) print(out io.Writer) (passed bool) {
	if !r.printRequests(out) {
		return false
	}
	served, offline := rate(r.tokens, r.served), rate(r.offlineTokens, r.offline)
	fmt.Fprintf(out, "served: %.1f requests/s, %.1f texts/s, %.0f tokens/s\n", rate(r.counts[answered], r.served), rate(r.texts, r.served), served)
	fmt.Fprintf(out, "offline: %.1f texts/s, %.0f tokens/s (%d slices, from %.0f to %.0f)\n",
		rate(r.offlineTexts, r.offline), offline, len(r.offlineRates), slices.Min(r.offlineRates), slices.Max(r.offlineRates))
	v := verdict{out: out}
	v.check(r.counts[failed] == 0 && r.difference <= tolerance,
		"answers: %d failed, and the rest are within %.1e of the answer alone (at most %.0e)", r.counts[failed], r.difference, tolerance)
	r.checkMemory(&v)
	v.check(served/offline >= leastRateShare, "throughput: %.3f of the offline rate (at least %.1f)", served/offline, leastRateShare)
	return !v.failed
}
