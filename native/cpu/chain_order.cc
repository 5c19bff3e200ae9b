// Decides which steps join a chain, and makes them neighbours.
#include <utility>

#include "cpu/chains.h"

namespace scoria::cpu {
namespace {

using Level = Script::Level;
using Action = Script::Action;
using Step = Script::Step;

bool canChain(const Step& step) {
  return step.link != Link::End && step.type == DType::F32 && step.level == Level::Full && !step.once;
}

}  // namespace

Link::Op linkFor(Code code) {
  switch (code) {
    case Code::Neg: return Link::Neg;
    case Code::Abs: return Link::Abs;
    case Code::Sqrt: return Link::Sqrt;
    case Code::Exp: return Link::Exp;
    case Code::Sigmoid: return Link::Sigmoid;
    case Code::Tanh: return Link::Tanh;
    case Code::Erf: return Link::Erf;
    case Code::Add: return Link::Add;
    case Code::Sub: return Link::Sub;
    case Code::Mul: return Link::Mul;
    case Code::Div: return Link::Div;
    case Code::Max: return Link::Max;
    case Code::Min: return Link::Min;
    default: return Link::End;
  }
}

bool formChains(Script& script) {
  if (std::ranges::none_of(script.steps, canChain)) return false;
  std::vector<Step> ordered;
  std::vector<int16_t> moved(script.steps.size(), -1);
  const auto place = [&](size_t index) {
    Step step = script.steps[index];
    for (int16_t& arg : step.args) {
      if (arg < 0) continue;
      // A chain repeats a narrow value by itself.
      const Step& source = script.steps[arg];
      arg = moved[canChain(step) && source.action == Action::Spread ? source.args[0] : arg];
    }
    moved[index] = static_cast<int16_t>(ordered.size());
    ordered.push_back(step);
  };

  // A chain waits until another step needs one of its values, or overwrites memory that it may read.
  std::vector<size_t> waiting;
  const auto endChain = [&] {
    const auto last = static_cast<int16_t>(ordered.size() + waiting.size() - 1);
    for (const size_t index : std::exchange(waiting, {})) {
      place(index);
      ordered.back().chain = last;
    }
  };
  for (size_t index = 0; index < script.steps.size(); ++index) {
    const Step& step = script.steps[index];
    if (canChain(step)) {
      waiting.push_back(index);
      continue;
    }
    const auto waits = [&](int16_t arg) { return arg >= 0 && moved[arg] < 0; };
    if (step.action == Action::Store || std::ranges::any_of(step.args, waits)) endChain();
    place(index);
  }
  endChain();
  if (script.result >= 0) script.result = moved[script.result];
  script.steps = std::move(ordered);
  return true;
}

}  // namespace scoria::cpu
