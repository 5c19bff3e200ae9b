#pragma once

#include "cpu/pointwise.h"
#include "cpu/team.h"

namespace scoria::cpu {

// A plan's kernels, one after another.
class Sequence : public Replay {
 public:
  Sequence(Backend& backend, const Machine& machine, std::span<const Kernel> kernels, std::atomic<int>& running);
  void run(Cancel cancel) override;

 private:
  struct Step {
    std::span<const Kernel> kernels;
    std::optional<Team> team;
    std::optional<PreparedSweep> sweep;
    // For each thread, its first weights in the next team, which it fetches while it waits.
    std::vector<Team::Weights> coming;
    Team::Weights following;  // the next team's first, if one thread does it all
  };

  Backend& backend_;
  std::atomic<int>& running_;  // the back end's sequences
  const Machine shared_;
  ThreadPool lonePool_{1};
  const Machine lone_;
  std::vector<Step> steps_;
  std::vector<ComingBytes> afterwards_;
};

}  // namespace scoria::cpu
