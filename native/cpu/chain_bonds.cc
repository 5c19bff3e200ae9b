// Turns the steps of each chain into bonds: what it loads, computes and stores.
#include <utility>

#include "cpu/chains.h"

namespace scoria::cpu {
namespace {

using Action = Script::Action;
using Step = Script::Step;

// What gives the same result with the held value as the second argument, or End.
Link::Op reversed(Link::Op op) {
  switch (op) {
    case Link::Add:
    case Link::Mul:
    case Link::Max:
    case Link::Min: return op;
    case Link::Sub: return Link::SubFrom;
    case Link::Div: return Link::DivInto;
    default: return Link::End;
  }
}

class Linker {
 public:
  explicit Linker(Script& script) : script_(script), steps_(script.steps), inRegister_(steps_.size()) {
    if (script.result >= 0) inRegister_[script.result] = true;
    for (int at = 0; at < std::ssize(steps_); ++at) {
      if (isStoredByChain(steps_[at])) steps_[at] = {.action = Action::Skip};
      const Step& step = steps_[at];
      for (int a = 0; a < std::ssize(step.args); ++a) {
        const int arg = step.args[a];
        if (arg >= 0 && (step.chain < 0 || (a != heldArgument(at) && portOf(arg) < 0))) inRegister_[arg] = true;
      }
    }
  }

  void link(std::vector<int>& lastUse) {
    size_t first = 0;
    for (int at = 0; at < std::ssize(steps_); ++at) {
      if (steps_[at].chain < 0) continue;
      bind(at);
      if (at != steps_[at].chain) continue;
      script_.bonds.emplace_back();
      steps_[at].bits = std::exchange(first, script_.bonds.size());
    }
    for (int at = 0; at < std::ssize(steps_); ++at) {
      Step& step = steps_[at];
      if (step.chain >= 0 || (portOf(at) >= 0 && !inRegister_[at]))
        step.action = step.chain == at ? Action::Chain : Action::Skip;
      if (!inRegister_[at] && (step.action == Action::Chain || step.action == Action::Skip)) lastUse[at] = -1;
    }
  }

 private:
  bool hasDenseRows(int port) const { return port >= 0 && script_.ports[port].colStride == 1; }

  bool isStoredByChain(const Step& step) const {
    if (step.action != Action::Store) return false;
    const Step& producer = steps_[step.args[0]];
    return producer.chain >= 0 && producer.sink == step.port && hasDenseRows(step.port);
  }

  // The port from which a chain can read the value, or -1.
  int16_t portOf(int value) const {
    const Step& step = steps_[value];
    return step.action == Action::Load && step.inPlace && hasDenseRows(step.port) ? step.port : int16_t{-1};
  }

  // Which argument of a step is the result of the link before, or -1.
  int heldArgument(int at) const {
    const Step& step = steps_[at];
    if (at == 0 || steps_[at - 1].chain != step.chain) return -1;
    if (step.args[0] == at - 1) return 0;
    return step.args[1] == at - 1 && reversed(step.link) != Link::End ? 1 : -1;
  }

  void read(Link::Op op, int16_t value) { script_.bonds.push_back({op, value, value < 0 ? value : portOf(value)}); }

  void bind(int at) {
    const Step& step = steps_[at];
    const int held = heldArgument(at);
    if (held < 0) read(Link::Load, step.args[0]);
    if (held == 1) read(reversed(step.link), step.args[0]);
    else read(step.link, step.args[1]);
    if (inRegister_[at]) script_.bonds.push_back({.op = Link::Store, .value = static_cast<int16_t>(at)});
    if (hasDenseRows(step.sink)) script_.bonds.push_back({.op = Link::Store, .port = step.sink});
  }

  Script& script_;
  std::vector<Step>& steps_;
  std::vector<bool> inRegister_;
};

}  // namespace

void linkChains(Script& script, std::vector<int>& lastUse) { Linker(script).link(lastUse); }

}  // namespace scoria::cpu
