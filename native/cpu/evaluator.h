#pragma once

#include "cpu/script.h"
#include "cpu/workspace.h"

namespace scoria::cpu {

// Runs a script tile by tile, on one thread.
class Evaluator {
 public:
  // With `streams`, each tile fetches the memory of the next, guessing that tiles are evenly spaced.
  Evaluator(const Script& script, Workspace& space, bool streams = false);

  // Returns the program's result, if it has one, as a dense rows by cols array. So is each product.
  using Products = std::array<const void*, 2>;
  const void* run(const Dims& origin, int64_t rows, int64_t cols, const Products& products = {});

 private:
  struct Extent {
    int64_t rows;
    int64_t cols;
  };

  // Rows of cache lines.
  struct Lines {
    uintptr_t row;
    int64_t rows;
    int64_t pitch;
    int64_t bytes;
  };

  void moveTo(const Dims& origin, Extent tile);
  void fetchSome();
  const void* execute(const Script::Step& step, Extent tile, const Products& products);
  void runChain(int64_t first, Extent tile);
  Block blockOf(int port, Script::Level level, Extent tile) const;
  void pickRows(const Script::Step& step, const Block& from, std::byte* out) const;

  const Script& script_;
  std::byte* registers_;
  const void** values_;
  int64_t* offsets_;   // of the tile's corner in each port, in elements
  int64_t* advances_;  // from there to the next tile's, in bytes, where that is worth fetching
  Link* links_;

  const bool streams_;
  Lines* const wanted_;  // what steps outside chains fetch; null unless there are some, and it streams
  Lines* fetching_ = nullptr;
  Lines* wantedEnd_ = nullptr;
  int64_t fetchedBytes_ = 0;  // of the current row
  int64_t linesPerStep_ = 0;
};

// Whether the sweep's memory is too large to be waiting in any cache. Below this, fetching ahead costs more than it
// saves.
inline bool isStreamed(const Sweep& sweep) {
  const auto updated = std::ranges::count_if(sweep.operands, [](const Operand& operand) { return operand.writes(); });
  // Three results are an optimiser's step, whose state has been idle since the last one.
  return sweep.shape.product() >= (updated >= 3 ? 1 << 15 : 1 << 21);
}

}  // namespace scoria::cpu
