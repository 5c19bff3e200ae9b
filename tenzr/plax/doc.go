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
//
// # Differences from JAX
//
//   - A negative start of a dynamic slice is clamped to 0, as with JAX's allow_negative_indices=False.
//   - [ReduceWindow] pads with its initial value, as StableHLO specifies. XLA skips the padding, which differs only when that
//     value is not the combiner's identity.
//   - The gradient of a window's maximum or minimum that is NaN goes to the first NaN.
//   - [TopK] treats -0 and +0 as a tie.
//   - F16 and BF16 results and gradients are computed in F32 and rounded once.
//   - Some calls that JAX refuses work, such as integer [Pow]. So do some gradients: that of a multiplying scatter with
//     repeated indices, and those of an [AllReduce] by product, minimum or maximum, which cost an [AllGather].
//
// # Collectives
//
// AllGather, AllToAll and ReduceScatter are JAX's with tiled=True. Within a process, a reduction combines the replicas in the
// group's order, so each gets the same bits on every run. MPI adds and multiplies F32 and F64 in an order of its own. A
// collective is an error on a goroutine that a ShardMap's function has started, or with its arrays on any other.
package plax
