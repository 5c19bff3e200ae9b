// Refusals that many ops share.
#pragma once

#include "runtime/tensor.h"

namespace scoria::ops {

inline void needFloat(const Tensor& x, const char* role = "input") {
  require(isFloat(x.dtype), Status::DType, "the ", role, " must be a float type, got ", x.dtype);
}

inline void needInteger(const Tensor& x, const char* role = "indices") {
  require(isInteger(x.dtype), Status::DType, "the ", role, " must be an integer type, got ", x.dtype);
}

inline void needSameDType(const Tensor& a, const Tensor& b) {
  require(a.dtype == b.dtype, Status::DType, "dtypes differ: left ", a.dtype, ", right ", b.dtype);
}

inline void needRank(const Tensor& x, int rank, const char* role = "input") {
  require(x.rank() == rank, Status::Shape, "the ", role, " must have rank ", rank, ", got shape ", x.shape());
}

inline void needLeastRank(const Tensor& x, int rank, const char* role = "input") {
  require(x.rank() >= rank, Status::Shape, "the ", role, " must have rank ", rank, " or more, got shape ", x.shape());
}

inline void needShape(const Tensor& x, const Dims& shape, const char* role) {
  require(x.shape() == shape, Status::Shape, "the ", role, " must have shape ", shape, ", got ", x.shape());
}

inline void needElements(const Tensor& x, const char* role = "input") {
  require(x.count() > 0, Status::Shape, "the ", role, " must not be empty, got shape ", x.shape());
}

inline void needBroadcast(const Tensor& x, const Dims& shape, const char* role) {
  bool fits = x.rank() <= shape.size();
  for (int i = 1; fits && i <= x.rank(); ++i)
    fits = x.size(x.rank() - i) == 1 || x.size(x.rank() - i) == shape[shape.size() - i];
  require(fits, Status::Shape, "the ", role, ", of shape ", x.shape(), ", cannot broadcast to ", shape);
}

// A list with an entry for each axis, each from `least` to kMaxElements. An empty list stands for the default.
inline Dims perAxis(const Dims& given, int rank, int64_t fallback, int64_t least, const char* role) {
  if (given.empty()) return Dims::filled(rank, fallback);
  require(given.size() == rank, Status::Shape, "the ", role, " ", given, " must have ", rank, " entries");
  for (const int64_t value : given) {
    require(value >= least && value <= kMaxElements, Status::Argument, "the ", role, " ", given, " must lie in ", least,
            "..", kMaxElements);
  }
  return given;
}

}  // namespace scoria::ops
