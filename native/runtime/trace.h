#pragma once

#include <unordered_map>

#include "runtime/stream.h"

namespace scoria {

// A recorded kernel, and the ops that it serves.
struct Step {
  Kernel kernel;
  std::string label;
  bool onHost = false;  // the caller does the work, and the kernel's sweep only lists its dense operands
};

// What a traced storage holds before any kernel writes it.
struct Source {
  enum Kind : uint8_t { Input, Constant, Seed };
  Kind kind;
  Tensor value;       // the first run's; absent for an input that does not exist yet
  int64_t index = 0;  // among the inputs, or among the seeds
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

  // A dense stand-in for the next input.
  Tensor addInput(DType dtype, const Dims& shape, const Tensor& first);
  Tensor addSource(Tensor traced, const Source& source);
  Tensor addSeed(Tensor traced, uint64_t seed);
  void record(Kernel kernel, std::string label);
  void recordHostStep(std::vector<Operand> operands);

  // Gives a traced storage memory and its present value, once. From here on it is state that runs share.
  void keep(Storage& storage);

 private:
  friend class Plan;

  void hold(Storage& storage) { held_.try_emplace(&storage, storage.shared_from_this()); }

  const std::shared_ptr<Engine> engine_;
  const uint64_t id_;
  std::vector<Step> steps_;
  std::unordered_map<const Buffer*, std::shared_ptr<Storage>> held_;
  std::unordered_map<const Buffer*, Source> sources_;
  std::vector<TracedSeed> seeds_;
  int64_t implicitSeeds_ = 0;
  int64_t inputs_ = 0;
};

// All of a storage, as elements that any device can copy.
Tensor wholeOf(const std::shared_ptr<Storage>& storage, int64_t bytes);

}  // namespace scoria
