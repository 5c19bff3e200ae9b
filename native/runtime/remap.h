#pragma once

#include <optional>

#include "kernel/sweep.h"

namespace scoria {

// Matches each position of a consumer with the position of a producer that touches the same element, so that the
// producer's program can run in the consumer's place. The consumer's axes may have to be split for that.
class Remap {
 public:
  // `produced` and `consumed` are the two sides' layouts of one buffer. Fails unless the match is affine, and every
  // consumed element is a produced one.
  static std::optional<Remap> find(Sweep producer, const Layout& produced, const Layout& consumed);

  // The producer, over the consumer's split shape.
  const Sweep& producer() const { return producer_; }
  // A layout of the consumer, over its split shape.
  Layout split(const Layout& layout) const;
  Sweep split(Sweep consumer) const;
  // How many of the split axes come from the consumer's first `axes`.
  int splitRank(int axes) const;
  // Whether each position of the producer is matched exactly once.
  bool isOneToOne() const { return oneToOne_; }

 private:
  Sweep producer_;
  Dims parents_;  // the consumer's axis that each split axis is part of
  Dims factors_;  // how many steps of that axis one of its own is
  bool oneToOne_ = false;
};

}  // namespace scoria
