#pragma once

#include "kernel/backend.h"
#include "runtime/schedule.h"

namespace scoria {

// Rewrites a schedule, a pair of steps at a time. `from` is where a producer stands, and `at` its consumer.
class Fuser {
 public:
  Fuser(Schedule& schedule, const Backend& backend) : schedule_(schedule), backend_(backend) {}

  // Pulls producers into the step, following it if it moves.
  void absorb(int at);

 private:
  // Returns where the fused step is, or -1 if nothing fused.
  int absorbOne(int at);
  std::string labelOf(int from, int at) const;
  // Replaces both steps by one, at whichever of their positions the steps between allow.
  int merge(int from, int at, Kernel kernel);
  // Whether what the step at `from` read is still there when the step at `at` ends.
  bool inputsLast(int from, int at) const;

  int intoConsumer(int from, const Operand& stored, int at, const Operand& read);
  int intoEpilogue(int from, const Operand& stored, int at, const Operand& read);
  int extendEpilogue(Kernel gemm, int from, const Operand& stored, int at, const Operand& read);
  // A GEMM takes any strides, so it can read the source of a copy, such as a transpose, directly.
  bool readThroughCopy(int at, bool left);
  // The experts' product can fetch each row from its token, where nothing else needs the gathered rows.
  bool readThroughPick(int at);

  Schedule& schedule_;
  const Backend& backend_;
};

}  // namespace scoria
