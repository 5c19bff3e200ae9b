#pragma once

#include "cpu/script.h"
#include "cpu/workspace.h"

namespace scoria::cpu {

// Runs a script tile by tile, on one thread.
class Evaluator {
 public:
  Evaluator(const Script& script, Workspace& space);

  // Returns the program's result, if it has one, as a dense rows by cols array. `product` is such an array too.
  const void* run(const Dims& origin, int64_t rows, int64_t cols, const void* product = nullptr);

 private:
  struct Extent {
    int64_t rows;
    int64_t cols;
  };

  const void* execute(const Script::Step& step, Extent tile, const void* product);
  Block blockOf(int port, Script::Level level, Extent tile) const;
  void pickRows(const Script::Step& step, const Block& from, std::byte* out) const;

  const Script& script_;
  std::byte* registers_;
  const void** values_;
  int64_t* offsets_;  // of the tile's corner in each port, in elements
};

}  // namespace scoria::cpu
