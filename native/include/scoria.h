// The C boundary of Scoria's core.
//
// Objects are integer handles with a generation, so a stale one is an error and never a crash. Inputs are borrowed and
// outputs are owned. A function returns a status, 0 on success, and leaves a message in its call record. No pointer is
// kept after a function returns.
#ifndef SCORIA_H
#define SCORIA_H

#include <stdint.h>

#ifdef __cplusplus
#define SCORIA_API extern "C" __attribute__((visibility("default")))
#elif defined(__ELF__)
#define SCORIA_API __attribute__((weak))  // see cgo/match.go
#else
#define SCORIA_API
#endif

// NOLINTBEGIN(modernize-use-using)
typedef uint64_t scoria_handle;

typedef struct {
  // Set by the caller.
  scoria_handle engine;
  scoria_handle trace;  // 0 outside a trace
  int32_t no_grad;
  // Set by the core.
  int32_t started;  // it may have changed something, and must not be repeated
  int64_t live_bytes;
  uint64_t paused;    // the work that waits for the caller, or 0: see "Host steps"
  uint64_t function;  // the gradient function that a paused walk waits for
  char message[400];
} scoria_call;

typedef struct {
  scoria_handle handle;
  int32_t shape[8];
  int32_t rank;
  int32_t dtype;
} scoria_tensor;

typedef struct {
  int64_t strides[8];
  int64_t byte_offset;
  uint64_t storage;
  uint64_t version;
  int32_t requires_grad;
  int32_t is_leaf;
  int32_t is_dense;
  int32_t accumulator;  // 0 if it has none, 2 if the trace that it belongs to has given it one, else 1
  char producer[32];    // the op that made it, unless it is a leaf
  int64_t format;
} scoria_details;

typedef struct {
  int64_t live_bytes, peak_bytes, cached_bytes, dispatches, submits, host_waits;
  uint64_t rng_state;
} scoria_stats;
// NOLINTEND(modernize-use-using)

enum scoria_engine_action {
  SCORIA_ENGINE_CLOSE,
  SCORIA_ENGINE_FLUSH,
  SCORIA_ENGINE_SEED,
  SCORIA_ENGINE_PROFILE,
  SCORIA_ENGINE_LIMIT_CACHE,
  SCORIA_ENGINE_RELEASE_CACHE,
  SCORIA_ENGINE_INJECT_FAULTS,  // for tests: the high word counts allocations to spare, the low word those to refuse
  SCORIA_ENGINE_STEADY_TRACE,   // in the call's trace, no row's bits may depend on how many rows there are
  SCORIA_ENGINE_PIN_TRACE,      // 1 begins, and 0 ends, work of the call's trace that fusion may not move elsewhere
};

enum scoria_tensor_action {
  SCORIA_TRACK,         // require a gradient
  SCORIA_UNTRACK,       // stop requiring one
  SCORIA_CUT,           // become a leaf with no accumulator
  SCORIA_GET_GRADIENT,  // the accumulator; handle 0 if it is absent
  SCORIA_NEED_GRADIENT,
  SCORIA_ZERO_GRADIENT,
  SCORIA_ADD_GRADIENT,  // from `other`
  SCORIA_BACKWARD,
  SCORIA_WATCH,  // an alias for scoria_pull_back
  SCORIA_KEEP,   // make a traced tensor lasting state
  SCORIA_MARK_WRITTEN,
  SCORIA_ALIAS,  // another handle of the same values, at the same place in the gradient graph
};

// What scoria_trace_finish has found out, as bits.
enum scoria_trace_trait {
  SCORIA_TRACE_NEEDS_LAYOUTS = 1,  // it holds only for inputs that are laid out as its stand-ins are
  SCORIA_TRACE_NEEDS_CALLS = 2,    // no replay can do what the function does, so there is no plan
};

// Text comes back as lines of tab-separated fields, in memory that the caller frees with free().
// A line for each device: spec, name, detail, kind, problem, and for Vulkan a guess at its GFLOP/s and its free bytes.
// The first line is why there is no Vulkan device, if so.
SCORIA_API int scoria_devices(scoria_call* call, int32_t with_vulkan, char** text);
// Device -1 is the CPU, and the others are Vulkan's. Sets call->engine.
SCORIA_API int scoria_engine_open(scoria_call* call, int32_t device, int32_t threads, int64_t memory_limit);
SCORIA_API int scoria_engine_do(scoria_call* call, int32_t action, uint64_t value);
SCORIA_API int scoria_engine_stats(scoria_call* call, scoria_stats* stats);
// Another thread may set *cancel while a call that takes it runs.
SCORIA_API int scoria_engine_sync(scoria_call* call, const int32_t* cancel);
SCORIA_API int scoria_profile_stop(scoria_call* call, char** text);
// Where the core keeps its estimate of the bytes that it holds beside tensors' elements. Read it atomically.
SCORIA_API const int64_t* scoria_bookkeeping_bytes(void);

// Handles of any kind. Stale ones are ignored.
SCORIA_API void scoria_release(const scoria_handle* handles, int64_t count);

SCORIA_API int scoria_upload(scoria_call* call, int32_t dtype, const int64_t* shape, int64_t rank, const void* data,
                             int64_t bytes, scoria_tensor* result);
// Makes a tensor of that dtype, or of F32 with a format other than 0, from `bytes` bytes. They are at `data`, or else
// at `offset` in an open file, which is mapped if the device can use it as it lies.
SCORIA_API int scoria_import(scoria_call* call, int32_t dtype, int32_t format, const int64_t* shape, int64_t rank,
                             const void* data, int64_t bytes, int32_t file, int64_t offset, scoria_tensor* result);
// The blocks of a quantised tensor that is dense, and begins and ends with a block.
SCORIA_API int scoria_export(scoria_call* call, scoria_handle tensor, void* data, int64_t bytes);
SCORIA_API int scoria_download(scoria_call* call, scoria_handle tensor, void* data, int64_t bytes);
SCORIA_API int scoria_describe(scoria_call* call, scoria_handle tensor, scoria_details* details);
SCORIA_API int scoria_tensor_do(scoria_call* call, int32_t action, scoria_handle tensor, scoria_handle other,
                                scoria_tensor* result);
SCORIA_API int scoria_apply(scoria_call* call, int32_t op, const scoria_handle* inputs, int64_t input_count,
                            const int64_t* integers, int64_t integer_count, const double* reals, int64_t real_count,
                            scoria_tensor* results, int64_t result_count);
// The U64 [2] seed and round that a random op with this seed would draw now, and can be given as a further input.
SCORIA_API int scoria_draw_seed(scoria_call* call, uint64_t seed, scoria_tensor* result);
// Whether anything has written a leaf's accumulator since it was made or cleared, and whether the trace has settled
// that.
SCORIA_API int scoria_gradient_reached(scoria_call* call, scoria_handle leaf, int32_t* reached, int32_t* settled);
// Gives the value of a one-element tensor, then its gradient with respect to each watched tensor.
SCORIA_API int scoria_pull_back(scoria_call* call, scoria_handle value, const scoria_handle* watched, int64_t count,
                                scoria_tensor* results);

// Sets call->trace, and gives a stand-in for each input. Those are dense, unless they keep their inputs' strides and
// offsets within 16 bytes, as every run's inputs then must.
SCORIA_API int scoria_trace_begin(scoria_call* call, const scoria_handle* inputs, int64_t count, int32_t keep_layouts,
                                  scoria_tensor* stand_ins);
SCORIA_API int scoria_trace_finish(scoria_call* call, const scoria_handle* results, int64_t count, scoria_handle* plan,
                                   int32_t* traits);
// Storages are numbered in the order in which they are made.
SCORIA_API uint64_t scoria_last_storage(void);
// Runs nothing, and leaves *accepted 0, if an input overlaps other memory of the plan and one of the two is written.
// `round` counts the earlier runs of the function, on inputs of any shape. A run that is cancelled or abandoned has
// written nothing, if `cancel` is given.
SCORIA_API int scoria_plan_run(scoria_call* call, scoria_handle plan, const scoria_handle* inputs, int64_t input_count,
                               uint64_t round, const int32_t* cancel, scoria_tensor* results, int64_t result_count,
                               int32_t* accepted);
// The plan's next run works in the other's idle memory, if that is large enough. The other is left with none.
SCORIA_API int scoria_plan_take_arena(scoria_call* call, scoria_handle plan, scoria_handle other);
SCORIA_API int scoria_plan_describe(scoria_call* call, scoria_handle plan, char** text);

// Host steps: work that the caller does in the middle of the core's.
//
// The core never calls back. A function that meets such work sets call->paused and returns, without its results.
// The caller does the work and calls scoria_resume, which may pause again, or else scoria_abandon. Either may come from
// another thread. A host step and a plan's run pause with memory. SCORIA_BACKWARD, scoria_pull_back and
// scoria_inner_pull_back pause with a question for call->function.

// NOLINTNEXTLINE(modernize-use-using)
typedef struct {
  void* data;
  int64_t bytes;
} scoria_span;

// `outlines` has a dtype, a rank and the extents for each result. In a trace this records the step, and does not pause.
// A step that lends, which only a trace may have, leaves its operands on the device.
SCORIA_API int scoria_host_step(scoria_call* call, const scoria_handle* inputs, int64_t input_count,
                                const int64_t* outlines, int64_t outline_length, int32_t lends, scoria_tensor* results,
                                int64_t result_count);
// The memory of the step's inputs, then of its results. It lasts for as long as the pause.
SCORIA_API int scoria_host_memory(scoria_call* call, scoria_span* spans, int64_t count);
// The same for a step that lends, as tensors. They must be released before the pause ends.
SCORIA_API int scoria_host_tensors(scoria_call* call, scoria_tensor* tensors, int64_t count);

// Makes new results the outputs of a node whose gradient is the caller's function of that number. A portable one
// holds no tensor of its own, so it can serve every run of a plan.
SCORIA_API int scoria_host_gradient(scoria_call* call, uint64_t function, int32_t portable, const scoria_handle* inputs,
                                    int64_t input_count, const scoria_handle* saved, int64_t saved_count,
                                    const scoria_handle* results, int64_t result_count);
// Gives the gradient of each result, with handle 0 for zero, and then the saved tensors. The flags say whether the walk
// is recorded, and then whether each input's gradient is wanted.
SCORIA_API int scoria_host_question(scoria_call* call, scoria_tensor* tensors, int64_t tensor_count, int32_t* flags,
                                    int64_t flag_count);
// Gives functions that no node needs any more, each once, and returns how many.
SCORIA_API int scoria_unused_functions(uint64_t* functions, int32_t capacity);
// The gradients of the sum of values[i] * weights[i] with respect to the watched tensors, for a function that keeps a
// graph of its own. Unlike scoria_pull_back, it may be repeated, and is recorded unless call->no_grad is set. With
// `once`, it follows the rules of scoria_pull_back instead.
SCORIA_API int scoria_inner_pull_back(scoria_call* call, const scoria_handle* values, const scoria_handle* weights,
                                      int64_t value_count, const scoria_handle* watched, int64_t count, int32_t once,
                                      scoria_tensor* results);

// The answer to a question is a gradient for each input, where 0 is zero. The pause ends even if this fails.
SCORIA_API int scoria_resume(scoria_call* call, const scoria_handle* answer, int64_t answer_count,
                             const int32_t* cancel, scoria_tensor* results, int64_t result_count);
SCORIA_API void scoria_abandon(uint64_t paused);

#endif
