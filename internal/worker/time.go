package worker

import "time"

const leastSamples = 3

// Time returns the seconds that each call of step took, over about the given time. Calls in a further fifth of that
// time, and at least one, come first and are not counted: they fill caches and pools, and wake threads.
// bench/worker.py times the Python libraries by the same rule.
func Time(step func() error, budget time.Duration) ([]float64, error) {
	if _, err := repeat(step, budget/5, 1); err != nil {
		return nil, err
	}
	return repeat(step, budget, leastSamples)
}

func repeat(step func() error, budget time.Duration, least int) (seconds []float64, err error) {
	for begin := time.Now(); len(seconds) < least || time.Since(begin) < budget; {
		start := time.Now()
		if err := step(); err != nil {
			return nil, err
		}
		seconds = append(seconds, time.Since(start).Seconds())
	}
	return seconds, nil
}
