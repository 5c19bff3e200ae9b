#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "runtime/stream.h"

namespace scoria {

// Kernels may rely on this of the memory that is bound to a stand-in.
inline constexpr int64_t kInputAlignment = 16;

// A stretch of a trace. Recomputation is pinned: moved to another phase, its values would take memory all the way.
struct Phase {
  int number = 0;
  int pins = 0;
};

// A recorded kernel, and the ops that it serves.
struct Step {
  Kernel kernel;
  std::string label;
  bool onHost = false;  // the caller does the work, and the kernel's sweep only lists its dense operands
  bool lends = false;   // the caller gets those as tensors, which need not be dense
  Phase phase;
};

// What a traced storage holds before any kernel writes it.
struct Source {
  enum Kind : uint8_t { Input, Constant, Seed };
  Kind kind;
  Tensor value;       // the first run's; absent for an input that does not exist yet
  int64_t index = 0;  // among the inputs, or among the seeds
  Layout layout;      // of the value in the traced storage
};

struct TracedSeed {
  uint64_t seed;             // zero to take the engine's next
  bool initialiser = false;  // it went into state that was made once
};

// The kernels that one call of a function launches, on storages that have no memory.
class Trace {
 public:
  explicit Trace(std::shared_ptr<Engine> engine);

  uint64_t id() const { return id_; }
  Stream stream() { return {engine_, this}; }

  // The trace of the call that this thread is in, or null.
  static inline thread_local Trace* active = nullptr;

  // A stand-in for the next input, which is dense unless it keeps the layout of the first run's.
  Tensor addInput(DType dtype, const Dims& shape, const Tensor& first, bool keepsLayout = false);
  Tensor addSource(Tensor traced, Source source);
  Tensor addSeed(Tensor traced, uint64_t seed);
  void record(Kernel kernel, std::string label);
  void recordHostStep(std::vector<Operand> operands, bool lends);
  void pin(bool begins) { phase_ = {phase_.number + 1, phase_.pins + (begins ? 1 : -1)}; }

  // A run's checks share one code, which is absent while there are none: see fault.h.
  void addCheck(const Tensor& code);
  const Tensor& fault() const { return fault_; }

  void markBlank(const Storage& storage) { blank_[&storage] = true; }
  // What Storage::blank is at this point of a run, if the trace has written the storage.
  std::optional<bool> leftBlank(const Storage& storage) const;
  // A run whose input lies in this storage must be traced on that very input.
  void keepFromInputs(const Storage& storage) { keptFromInputs_.push_back(&storage); }

  // Gives a traced storage memory and its present value, once. From here on it is state that runs share.
  void keep(Storage& storage);

  // The input whose stand-in it is, or -1.
  int64_t inputOf(const Storage& storage) const;
  // Whether each run makes the storage anew, so that it may be handed to the caller.
  bool makes(const Storage& storage) const { return storage.trace != 0 && !sources_.contains(&storage); }

  // Whether a reshape is a view depends on an input's strides, and shows once either side is written.
  void followLayout(const Tensor& standIn) { followed_.insert(standIn.storage); }
  void noteReshapeByCopy(const Tensor& source, const Tensor& copy);
  void noteView(const Tensor& source) { viewed_ |= followed_.contains(source.storage); }
  bool reliesOnLayouts() const;

  std::vector<std::shared_ptr<Node>> inputNodes;           // where the gradient of each of the caller's inputs goes
  std::unordered_set<std::shared_ptr<Node>> filledLeaves;  // those that have an accumulator after a run
  bool replayable = true;                                  // a replay does all that the function does
  // Its rows are tokens of unrelated texts, so no row's bits may depend on how many there are.
  bool steady = false;

 private:
  friend class Plan;
  friend void countWrite(const std::shared_ptr<Storage>& storage);
  friend uint64_t versionOf(const Storage& storage);

  void hold(Storage& storage) { held_.try_emplace(&storage, storage.shared_from_this()); }

  const std::shared_ptr<Engine> engine_;
  const uint64_t id_;
  std::vector<Step> steps_;
  Phase phase_;
  std::unordered_map<const Buffer*, std::shared_ptr<Storage>> held_;
  std::unordered_map<const Buffer*, Source> sources_;
  std::vector<TracedSeed> seeds_;
  Tensor fault_;
  std::unordered_map<const Buffer*, bool> blank_;
  std::vector<const Storage*> keptFromInputs_;
  int64_t implicitSeeds_ = 0;
  int64_t inputs_ = 0;
  std::unordered_set<std::shared_ptr<Storage>> followed_;
  bool viewed_ = false;
  std::unordered_map<const Storage*, uint64_t> writeCounts_;  // of storages that have memory
};

// A write that is only being traced counts within its trace, and for others at each run.
void countWrite(const std::shared_ptr<Storage>& storage);
uint64_t versionOf(const Storage& storage);

// Whether its stand-in is laid out as it is, without being told to keep the layout. An encoded one stays encoded then.
inline bool fitsDenseStandIn(const Tensor& x) { return x.layout.isDense() && (!x.isEncoded() || x.layout.offset == 0); }

// All of a storage, as elements that any device can copy.
Tensor wholeOf(const std::shared_ptr<Storage>& storage, int64_t bytes);

}  // namespace scoria
