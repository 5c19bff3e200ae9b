#pragma once

#include "cpu/evaluator.h"
#include "cpu/kernels.h"
#include "cpu/layer_form.h"

namespace scoria::cpu {

// A rectangle of a GEMM's result.
struct Patch {
  int64_t batch;
  Range rows;
  Range cols;
};

// What becomes of a GEMM's sums. Threads share it.
class Epilogue {
 public:
  Epilogue(const Simd& simd, const Kernel& kernel, const Gemm& gemm);

  // Where the sums themselves belong, if nothing else happens to them.
  const Operand* directTarget() const { return direct_; }
  // Lists what finishing a strip will touch, up to `last`, and returns the end of the list.
  Lookahead* listMemory(const Patch& strip, Lookahead* first, const Lookahead* last) const;

  // One thread's means to finish sums.
  class Finisher {
   public:
    Finisher(const Epilogue& epilogue, Workspace& space);
    // The sums are dense, and those of a paired GEMM's second half are `halfBytes` further on.
    void finish(const Patch& patch, const std::byte* sums, int64_t halfBytes = 0);

   private:
    void storeDiagonal(const std::byte* tile, const Dims& origin, int64_t rows, int64_t cols) const;

    const Epilogue& epilogue_;
    std::optional<Evaluator> evaluator_;
  };

 private:
  void endLayer(const Patch& patch, const std::byte* sums) const;

  const Simd& simd_;
  const Sweep& sweep_;
  const std::optional<LayerForm> layer_;
  std::optional<Script> script_;  // for any other form
  const Operand* diagonal_;
  const Operand* direct_;
  int64_t size_;
};

}  // namespace scoria::cpu
