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
func PhiloxUniform(like *Matrix, low, high float32, seed uint64) (*Matrix, error) {
	return apply("oa.PhiloxUniform", abi.OpPhiloxUniform, randomArgs(seed, low, high), like)
}

// PhiloxNormal returns normally distributed numbers, with the shape, dtype and engine of like.
func PhiloxNormal(like *Matrix, mean, stddev float32, seed uint64) (*Matrix, error) {
	return apply("oa.PhiloxNormal", abi.OpPhiloxNormal, randomArgs(seed, mean, stddev), like)
}

// Dropout zeroes each element with probability p, in [0, 1), and divides the others by 1-p.
func Dropout(x *Matrix, p float32, seed uint64) (*Matrix, error) {
	return apply("oa.Dropout", abi.OpDropout, tensor.Reals(float64(p)).And(int(seed)), x)
}

// SampleLogits draws an I32 position from each row of logits [V] or [rows, V]. A temperature of 0 or less takes the
// first maximum. A positive topK keeps that many candidates, and a topP below 1 then keeps the fewest whose share of
// the weight reaches it, and always at least one.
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
