#pragma once

#include "cpu/simd/brain_loops.h"
#include "cpu/task.h"

namespace scoria::cpu {

// Even blocks of whole pieces. They depend on the depth alone, since they decide the order of the sums.
inline int64_t brainDepthBlock(const BrainLoops& loops, int64_t depth) {
  return depth == 0 ? kPiece : roundUp(ceilDiv(depth, ceilDiv(depth, loops.mostDepth)), kPiece);
}

void runBrainTask(const Simd& simd, const Kernel& kernel, const BrainLoops& loops, const Epilogue& epilogue,
                  const Task& task, Workspace& space);

}  // namespace scoria::cpu
