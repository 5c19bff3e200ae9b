package tensor

import (
	"testing"
	"testing/fstest"
	"time"
)

// simulate drops 1 MB every 10 ms of a made-up clock, on each engine in turn, for ten minutes. It returns the share of
// the time in collections, and the most bytes that were live. A collection scans 1 GB a second.
func simulate(cost time.Duration, limit int64, engines int) (share float64, peak int64) {
	const weights = 100e6
	var elapsed, collecting time.Duration
	garbage := make([]int64, engines)
	c := collector{
		now:      func() time.Time { return time.Unix(0, 0).Add(elapsed) },
		overhead: func() int64 { return 0 },
		collect: func() int64 {
			elapsed, collecting = elapsed+cost, collecting+cost
			clear(garbage)
			return cost.Nanoseconds()
		},
	}
	growths := make([]growth, engines)
	for i := range growths {
		growths[i].bound(limit)
	}
	for turn := 0; elapsed < 10*time.Minute; turn = (turn + 1) % engines {
		elapsed += 10 * time.Millisecond
		garbage[turn] += 1e6
		peak = max(peak, weights+garbage[turn])
		c.consider(&growths[turn], func() int64 { return weights + garbage[turn] })
	}
	return float64(collecting) / float64(elapsed), peak
}

func TestCollectionsKeepToTheirBudget(t *testing.T) {
	for _, cost := range []time.Duration{time.Millisecond, 100 * time.Millisecond, 1400 * time.Millisecond, 4 * time.Second} {
		for _, engines := range []int{1, 4} {
			share, peak := simulate(cost, 16e9, engines)
			if bound := 100e6 + collectorSlack + 2e6 + int64(collectorRest*cost.Seconds()*100e6); share > 0.1 || peak > bound {
				t.Errorf("%d engines, %v a collection: %.3f of the time, and %d bytes", engines, cost, share, peak)
			}
		}
	}
}

func TestMemoryWinsNearTheLimit(t *testing.T) {
	const limit = 500e6
	if share, peak := simulate(1400*time.Millisecond, limit, 1); share < 0.2 || peak > 0.81*limit {
		t.Errorf("%.3f of the time, and %d bytes", share, peak)
	}
}

// Freeing takes longer than making here, so a rest in proportion to the last collection would let garbage multiply.
func TestGarbageThatIsSlowToFreeStaysBounded(t *testing.T) {
	for _, kind := range []string{"elements", "overhead"} {
		var elapsed time.Duration
		garbage := map[string]int64{}
		c := collector{
			now:      func() time.Time { return time.Unix(0, 0).Add(elapsed) },
			overhead: func() int64 { return garbage["overhead"] },
			collect: func() int64 {
				elapsed += time.Duration(2 * garbage[kind])
				clear(garbage)
				return 1e6
			},
		}
		var g growth
		g.bound(1 << 40)
		for range 100_000 {
			elapsed += time.Millisecond
			if garbage[kind] += 1e6; garbage[kind] > 2*collectorSlack+4e6 {
				t.Fatalf("%d bytes of %s after %v", garbage[kind], kind, elapsed)
			}
			c.consider(&g, func() int64 { return garbage["elements"] })
		}
	}
}

func TestHostMemoryFollowsControlGroups(t *testing.T) {
	for want, files := range map[int64]map[string]string{
		3 << 20: {"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"},
		5000:    {"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max": "7000\n", "sys/fs/cgroup/a/memory.max": "5000\n"},
		6000:    {"proc/self/cgroup": "2:cpu:/\n1:memory:/docker/x\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "6000\n"},
	} {
		root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal:  2048 kB\nMemFree: 1 kB\nSwapTotal: 1024 kB\n")}}
		for name, text := range files {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := memoryOf(root); got != want {
			t.Errorf("%v: got %d, want %d", files, got, want)
		}
	}
}
