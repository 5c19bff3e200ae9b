#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "base/error.h"

namespace scoria {

inline constexpr int kMaxRank = 8;
inline constexpr int64_t kMaxElements = 0x7fffffff;

constexpr int64_t ceilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t roundUp(int64_t a, int64_t b) { return ceilDiv(a, b) * b; }

// One number for each axis: extents, strides or axis numbers.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  explicit Dims(std::span<const int64_t> values) {
    require(values.size() <= kMaxRank, Status::Argument, "at most 8 axes are allowed, got ", values.size());
    for (const int64_t value : values) values_[size_++] = value;
  }
  static Dims filled(int rank, int64_t value) {
    Dims dims;
    for (int i = 0; i < rank; ++i) dims.push(value);
    return dims;
  }
  // first, first+1, ..., last-1
  static Dims range(int first, int last) {
    Dims dims;
    for (int i = first; i < last; ++i) dims.push(i);
    return dims;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t& operator[](int64_t i) { return values_[i]; }
  int64_t operator[](int64_t i) const { return values_[i]; }
  int64_t& back() { return values_[size_ - 1]; }
  int64_t back() const { return values_[size_ - 1]; }
  int64_t* begin() { return values_.data(); }
  int64_t* end() { return begin() + size_; }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return begin() + size_; }
  bool contains(int64_t value) const { return std::find(begin(), end(), value) != end(); }
  bool operator==(const Dims& other) const { return std::equal(begin(), end(), other.begin(), other.end()); }

  void push(int64_t value) {
    require(size_ < kMaxRank, Status::Argument, "at most 8 axes are allowed");
    values_[size_++] = value;
  }

  // Only for shapes that passed checkShape, whose product cannot overflow.
  int64_t product() const {
    int64_t total = 1;
    for (const int64_t value : *this) total *= value;
    return total;
  }

  Dims slice(int first, int last) const { return Dims(std::span(begin() + first, begin() + last)); }
  Dims with(int axis, int64_t value) const {
    Dims dims = *this;
    dims[axis] = value;
    return dims;
  }
  Dims without(int axis) const { return slice(0, axis) + slice(axis + 1, size_); }
  Dims inserted(int axis, int64_t value) const { return slice(0, axis) + Dims{value} + slice(axis, size_); }
  // The entries at the given positions, in that order.
  Dims select(const Dims& axes) const {
    Dims dims;
    for (const int64_t axis : axes) dims.push(values_[axis]);
    return dims;
  }
  friend Dims operator+(Dims left, const Dims& right) {
    for (const int64_t value : right) left.push(value);
    return left;
  }

 private:
  std::array<int64_t, kMaxRank> values_{};
  int size_ = 0;
};

// Refuses negative extents and more than kMaxElements. Returns the number of elements.
int64_t checkShape(const Dims& shape);

// An axis number, which may count from the end, as 0..rank-1.
int checkAxis(int64_t axis, int rank);
// The same for a list, in which no axis may repeat.
Dims checkAxes(const Dims& axes, int rank);
Dims otherAxes(const Dims& axes, int rank);
Dims inversePermutation(const Dims& permutation);
Dims broadcastShapes(const Dims& a, const Dims& b);

}  // namespace scoria
