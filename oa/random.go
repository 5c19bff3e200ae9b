package oa

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

func randomArgs(seed uint64, a, b float32) tensor.Args {
	return tensor.Reals(float64(a), float64(b)).And(int(seed))
}

// PhiloxUniform returns numbers in [low, high), with the shape, dtype and engine of like. Here and in the other random
// ops, seed 0 takes the next of the engine's sequence.
//
// The generator is Philox4x32-10. Its key is the seed, or for seed 0 the engine's next SplitMix64 output, and its counter
// is a 64-bit c with two zero words. Element i of n has c = i/4 + r*ceil(n/4) and takes word w = i%4, which becomes
// u = min(float32(w) * 2^-32, 1 - 2^-24) and then u*(high-low) + low. The round r is 0, but for a nonzero seed in a plan,
// where it counts the plan's earlier runs. F64 results are drawn in F32.
func PhiloxUniform(like *Matrix, low, high float32, seed uint64) (*Matrix, error) {
	return apply("oa.PhiloxUniform", abi.OpPhiloxUniform, randomArgs(seed, low, high), like)
}

// PhiloxNormal returns normally distributed numbers, with the shape, dtype and engine of like.
// In the terms of [PhiloxUniform], c = i/2 + r*ceil(n/2), and a standard value is sqrt(-2 ln(u0 + 1e-10)) times the
// cosine (even i) or sine (odd i) of 2π u1.
func PhiloxNormal(like *Matrix, mean, stddev float32, seed uint64) (*Matrix, error) {
	return apply("oa.PhiloxNormal", abi.OpPhiloxNormal, randomArgs(seed, mean, stddev), like)
}

// Dropout zeroes each element with probability p, in [0, 1), and divides the others by 1-p.
// It keeps those whose u of [PhiloxUniform] is at least p.
func Dropout(x *Matrix, p float32, seed uint64) (*Matrix, error) {
	return apply("oa.Dropout", abi.OpDropout, tensor.Reals(float64(p)).And(int(seed)), x)
}

// SampleLogits draws an I32 position from each row of logits [V] or [rows, V]. A temperature of 0 or less takes the
// first maximum. A positive topK keeps that many candidates, and a topP below 1 then keeps the fewest whose share of
// the weight reaches it, and always at least one.
//
// A candidate weighs exp((x - max) / temperature). They go in index order, or with topK or topP by descending weight, and
// the first whose running F32 weight exceeds the row's u of [PhiloxUniform] times the kept weight wins. So a draw within
// rounding of a boundary may pick the neighbour on another device.
func SampleLogits(logits *Matrix, temperature float32, topK int, topP float32, seed uint64) (*Matrix, error) {
	args := tensor.Reals(float64(temperature), float64(topP)).And(topK, int(seed))
	return apply("oa.SampleLogits", abi.OpSampleLogits, args, logits)
}

// SampleLogitsAt is [SampleLogits] with its seed and its step in a U64 [2] matrix, so that one plan can serve many
// requests. Each step draws other numbers, and seed 0 is a seed like any other.
func SampleLogitsAt(logits *Matrix, temperature float32, topK int, topP float32, seedAndStep *Matrix) (*Matrix, error) {
	args := tensor.Reals(float64(temperature), float64(topP)).And(topK)
	return apply("oa.SampleLogitsAt", abi.OpSampleLogits, args, logits, seedAndStep)
}
