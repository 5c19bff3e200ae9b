// Package tenzr has immutable arrays, and transforms of Go functions of them, after JAX. The operations on arrays are
// in package [github.com/scoria-ml/scoria/tenzr/plax].
//
// [Grad] and [ValueAndGrad] differentiate a function, and nest. [Jit] traces one, fuses its kernels and replays them.
// [Vmap] turns a function of one example into one of a batch, and [CustomVJP] gives one a gradient of your own. [Scan],
// [While], [Cond] and [Switch] are loops and branches that all of these can see through.
// [ShardMap] runs one on every replica of a [Mesh], each with its own part of the arguments.
//
// An array may carry an error instead of values. An operation that is given such an array passes the error on, so a
// model needs no checks of its own: [Array.Err], [Array.Item] or [Read] reports the first failure, with the file and
// line that caused it. The errors match those of package oa, such as [oa.ErrShape].
//
// The collector frees arrays that are no longer used. [Scope], [Jit] and [Array.Close] free them sooner.
// Everything is safe for concurrent use.
package tenzr
