// How project.comp brings its rows into shared memory, normalised if need be.
#include "row.glsl"

shared Norm norms[kRows], branchNorms[kRows];

uint depth, firstRow, rowStride;
uint lastRow;    // counted from the first
uint64_t start;  // of the first row, or 0 if it is zeros
Norm branchNorm;
bool addsBranch;
bool keeps;  // whether to store what the kernels before the products would have

vec4 loadNormInput(uint64_t row, uint column, uint n) {
  const vec4 x = loadColumns(row, column, n);
  if (kNorm != kBranchAndRMSNorm || !addsBranch) return x;
  const uint64_t offset = row - p.left;
  const vec4 branch = normalised(branchNorm, x, p.branchWeight, 0ul, column, n, false);
  precise vec4 sum = branch + loadColumns(p.residual + offset, column, n);
  if (keeps) storeColumns(p.normedBranch + offset, column, n, branch), storeColumns(p.sum + offset, column, n, sum);
  return sum;
}

// A workgroup of a grouped product has one row.
void findRows() {
  const uint picked = kGrouped ? LOAD_WORD_IF_PRESENT(p.picks, firstRow) : 0;
  const uint row = kGrouped && p.picks != 0 ? picked : firstRow;
  rowStride = p.rowStride;
  lastRow = min(p.rows - firstRow, kRows) - 1;
  start = kGrouped && row >= p.pickExtent ? 0ul : locate(p.left, row * rowStride, 4);
  if (kNorm == kNoNorm) return;
  lanes = p.normLanes;
  lane = gl_LocalInvocationIndex & lanes - 1;
  [[dont_unroll]] for (uint i = 0; i <= lastRow; ++i) {
    const uint64_t row = locate(start, i * rowStride, 4);
    addsBranch = false;
    if (kNorm == kBranchAndRMSNorm) branchNorm = normOf(row, depth, p.branchEpsilon, false);
    addsBranch = true;
    const Norm norm = normOf(row, depth, p.epsilon, kNorm == kLayerNorm);
    if (gl_LocalInvocationIndex == 0) norms[i] = norm;
    if (gl_LocalInvocationIndex == 0 && kNorm == kBranchAndRMSNorm) branchNorms[i] = branchNorm;
  }
  barrier();
}

void stageRows(uint firstDepth) {
  const uint quads = kStrands * kStrandLength / 4;
  BEGIN_LOOP(turn, (kRows * quads + kGroupSize - 1) / kGroupSize)
    const uint quad = turn * kGroupSize + gl_LocalInvocationIndex;
    const uint i = quad / quads, k = firstDepth + quad % quads * 4;
    const uint64_t row = locate(start, i * rowStride, 4);
    vec4 x = vec4(0);
    if (k < depth && i <= lastRow && start != 0) {
      if (kNorm == kBranchAndRMSNorm) branchNorm = branchNorms[i];
      x = loadNormInput(row, k, depth);
      if (kNorm != kNoNorm) x = normalised(norms[i], x, p.weight, p.bias, k, depth, kNorm == kLayerNorm);
      if (kNorm != kNoNorm && keeps) storeColumns(p.normed, (firstRow + i) * depth + k, depth, x);
    }
    if (i < kRows) slots[quad / (kStrandLength / 4) * kRowPitch + quad % (kStrandLength / 4)] = x;
  END_LOOP
}
