package optim

import "math"

// Schedule gives the learning rate of each step, counted from 0, for an optimiser's SetRate. Settings that mean nothing
// give NaN, which SetRate refuses.
type Schedule func(step int) float64

// Cosine falls from first to last along half a cosine over that many steps, and then stays there.
func Cosine(first, last float64, steps int) Schedule {
	return func(step int) float64 { return last + (first-last)*(1+math.Cos(math.Pi*progress(step, steps)))/2 }
}

// Linear goes from first to last in a straight line over that many steps, and then stays there.
func Linear(first, last float64, steps int) Schedule {
	return func(step int) float64 {
		done := progress(step, steps)
		return first*(1-done) + last*done
	}
}

// StepDecay starts at first, and is multiplied by the factor after each period of steps.
func StepDecay(first, factor float64, period int) Schedule {
	return func(step int) float64 {
		if period < 1 {
			return math.NaN()
		}
		return first * math.Pow(factor, float64(max(step, 0)/period))
	}
}

// Warmup rises evenly to the other schedule's first rate over that many steps, and then follows it from its start.
func Warmup(steps int, then Schedule) Schedule {
	return func(step int) float64 {
		switch {
		case then == nil || steps < 0:
			return math.NaN()
		case step < steps:
			return then(0) * progress(step+1, steps)
		}
		return then(step - steps)
	}
}

func progress(step, steps int) float64 {
	if steps < 1 {
		return math.NaN()
	}
	return float64(min(max(step, 0), steps)) / float64(steps)
}
