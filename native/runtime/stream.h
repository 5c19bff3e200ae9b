#pragma once

#include "runtime/tensor.h"

namespace scoria {

class Trace;

// Puts a sweep's axes in the form that back ends run fastest.
void coalesce(Kernel& kernel);

// Where one call's work goes: to the engine at once, or into a trace.
class Stream {
 public:
  Stream(std::shared_ptr<Engine> engine, Trace* trace) : engine_(std::move(engine)), trace_(trace) {}

  Engine& engine() const { return *engine_; }
  const Backend& backend() const { return *engine_->backend; }
  Trace* trace() const { return trace_; }
  // The same engine, outside the trace: for state that must exist only once.
  Stream eager() const { return {engine_, nullptr}; }
  // Refuses a tensor of another engine, or of a trace other than this stream's.
  void checkUsable(const Tensor& tensor) const;

  Tensor empty(DType dtype, const Dims& shape);
  Tensor full(DType dtype, const Dims& shape, double value);
  Tensor upload(DType dtype, const Dims& shape, const void* data, int64_t bytes);
  void download(const Tensor& tensor, void* data, int64_t bytes);
  // The U64 [seed, round] that a Philox kernel reads. Seed 0 takes the engine's next.
  Tensor seed(uint64_t seed);
  // For a call that has failed, so that a second try draws the same numbers.
  void giveBackSeeds() const { engine_->seeds.giveBack(stateBeforeSeeds_, seedsDrawn_); }

  // Does nothing if the kernel has nothing to write. An encoded operand that it cannot read as it is gets decoded
  // first.
  void launch(Kernel kernel);
  void launch(Sweep sweep) { launch(Kernel{Pointwise{}, std::move(sweep)}); }

  // These broadcast and convert, and record no gradient. The source may not overlap the target.
  void fill(const Tensor& target, double value);
  void copy(const Tensor& target, const Tensor& source);
  Tensor clone(const Tensor& tensor);
  // The tensor itself if it is dense and not encoded, else a copy.
  Tensor dense(const Tensor& tensor) {
    return tensor.layout.isDense() && !tensor.isEncoded() ? tensor.detached() : clone(tensor);
  }

  // Says that an accumulator has just been cleared. The next write ends that.
  void markBlank(const Tensor& accumulator);
  // Takes the code of a check, which `dependent` has passed only if that is zero: see fault.h.
  void check(const Tensor& code, const Tensor& dependent);
  // The code of the checks that the tensors may yet turn out to have failed. It is absent if there are none.
  Tensor faultOf(const Tensors& tensors);

  // Names the op that later kernels serve.
  const char* label = "Copy";
  bool backward = false;  // they serve its gradient

 private:
  std::shared_ptr<Engine> engine_;
  Trace* trace_;
  uint64_t stateBeforeSeeds_ = 0;
  uint64_t seedsDrawn_ = 0;
};

}  // namespace scoria
