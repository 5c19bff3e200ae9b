#pragma once

#include <memory>

#include "kernel/kernel.h"

namespace scoria {

// An op's arguments that are not tensors, in the order in which the op reads them. A list is its length, then its
// entries.
struct Attributes {
  std::vector<int64_t> integers;
  std::vector<double> reals;
  std::shared_ptr<const Program> program;

  template <class... Values>
  static Attributes of(const Values&... values) {
    Attributes attributes;
    (attributes.add(values), ...);
    return attributes;
  }

  template <class T>
  void add(const T& value) {
    if constexpr (std::is_floating_point_v<T>) {
      reals.push_back(value);
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      integers.push_back(static_cast<int64_t>(value));
    } else if constexpr (std::is_same_v<T, Program>) {
      program = std::make_shared<const Program>(value);
    } else {
      integers.push_back(static_cast<int64_t>(value.size()));
      integers.insert(integers.end(), value.begin(), value.end());
    }
  }
};

// Each call takes the next value of its kind.
class AttributeReader {
 public:
  explicit AttributeReader(const Attributes& all) : attributes(all) {}

  int64_t integer() { return attributes.integers.at(integersRead_++); }
  bool flag() { return integer() != 0; }
  double real() { return attributes.reals.at(realsRead_++); }
  int axis(int rank) { return checkAxis(integer(), rank); }
  Dims dims() { return Dims(list()); }
  Combiner combiner() { return static_cast<Combiner>(integer()); }

  std::span<const int64_t> list() {
    const auto length = static_cast<size_t>(integer());
    require(length <= attributes.integers.size() - integersRead_, Status::Internal, "a list is cut short");
    integersRead_ += length;
    return std::span(attributes.integers).subspan(integersRead_ - length, length);
  }

  DType dtype() {
    const int64_t number = integer();
    require(number >= 0 && number < kDTypeCount, Status::DType, "unknown dtype ", number);
    return static_cast<DType>(number);
  }

  const Attributes& attributes;

 private:
  size_t integersRead_ = 0;
  size_t realsRead_ = 0;
};

}  // namespace scoria
