// Package plax has the primitive operations on [tenzr.Array]. They mean what their namesakes in StableHLO and jax.lax
// mean, and have JAX's gradients.
//
// It is strict: no operation promotes a dtype or broadcasts a shape, unless its description says so. Convert with
// [ConvertElementType], broadcast with [BroadcastInDim], and make constants with [tenzr.FullLike].
//
// An operation that fails returns an array that carries the error, and later operations pass it on. An axis may be
// negative, and then counts from the end. Indices may have any integer dtype, and those that are returned are I32.
// Integer arithmetic wraps. F16 and BF16 accumulate in F32. On Bool, sums and maxima are "or", and products and minima
// are "and".
package plax
