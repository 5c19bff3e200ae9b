package tests

import (
	"math"
	"math/bits"

	"gonum.org/v1/gonum/floats"

	"github.com/scoria-ml/scoria/oa"
)

// philox is Philox4x32-10.
func philox(c [4]uint32, key uint64) [4]uint32 {
	k0, k1 := uint32(key), uint32(key>>32)
	for range 10 {
		high0, low0 := bits.Mul32(0xd2511f53, c[0])
		high1, low1 := bits.Mul32(0xcd9e8d57, c[2])
		c = [4]uint32{high1 ^ c[1] ^ k0, low1, high0 ^ c[3] ^ k1, low0}
		k0, k1 = k0+0x9e3779b9, k1+0xbb67ae85
	}
	return c
}

const splitMixStep = 0x9e3779b97f4a7c15

// splitMix returns the nth seed after a state, counting from 1.
func splitMix(state uint64, n int) uint64 {
	z := state + uint64(n)*splitMixStep
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

func unit(word uint32) float64 { return min(float64(float32(word))*0x1p-32, 1-0x1p-24) }

// drawn fills a shape from blocks of Philox that each serve `share` elements.
func drawn(shape []int, share int, seed uint64, round int, value func(block [4]uint32, i int) float64) array {
	n := count(shape)
	return tabulate(oa.F32, []int{n}, func(i []int) float64 {
		c := i[0]/share + round*((n+share-1)/share)
		return value(philox([4]uint32{uint32(c), uint32(c >> 32)}, seed), i[0]%share)
	}).reshaped(shape...)
}

func uniform(shape []int, seed uint64, round int) array {
	return drawn(shape, 4, seed, round, func(block [4]uint32, i int) float64 { return unit(block[i]) })
}

func normal(shape []int, seed uint64, round int) array {
	return drawn(shape, 2, seed, round, func(block [4]uint32, i int) float64 {
		return math.Sqrt(-2*math.Log(unit(block[0])+1e-10)) * math.Cos(2*math.Pi*(unit(block[1])-float64(i)/4))
	})
}

func dropout(x array, p float64, seed uint64, round int) array {
	return zip(x, uniform(x.shape, seed, round), func(v, u float64) float64 { return indicator(u >= p) * v / (1 - p) })
}

// candidates returns the tokens that may be drawn, in the order of the scan, and their running weights.
func candidates(logits []float64, temperature float64, k int, p float64) (tokens []int, running []float64) {
	if tokens = descending(make([]float64, len(logits))); k > 0 || p < 1 {
		tokens = descending(logits)
	}
	if k > 0 {
		tokens = tokens[:min(k, len(tokens))]
	}
	top, total := floats.Max(logits), 0.0
	for _, token := range tokens {
		total += math.Exp((logits[token] - top) / temperature)
		running = append(running, total)
	}
	for i, weight := range running {
		if weight >= p*total {
			return tokens[:i+1], running[:i+1]
		}
	}
	return tokens, running
}

func sample(logits array, temperature float64, k int, p float64, seed uint64, round int) array {
	u, n := uniform(logits.shape[:1], seed, round), logits.shape[1]
	return tabulate(oa.I32, u.shape, func(row []int) float64 {
		tokens, running := candidates(logits.data[row[0]*n:][:n], temperature, k, p)
		i := 0
		for running[i] <= u.at(row...)*running[len(running)-1] {
			i++
		}
		return float64(tokens[i])
	})
}
