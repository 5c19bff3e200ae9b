#pragma once

#include "cpu/epilogue.h"

namespace scoria::cpu {

// A share of a GEMM that one thread does by itself.
struct Task : Patch {
  int64_t bBatch;
  Range depth;
  const Task* next = nullptr;  // what the same thread will do afterwards, if that is known
};

// In multiply-adds, of which a row of a vector's width costs as many as a full one, and memory as much as 16 rows.
double workOf(const Task& task);

// One whole-width task for each group that has rows, the largest first. Rows outside all groups have no depth.
std::vector<Task> listGroups(const Kernel& kernel, const Gemm& gemm);

}  // namespace scoria::cpu
