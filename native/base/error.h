#pragma once

#include <exception>
#include <string>
#include <type_traits>
#include <utility>

#include "base/dtype.h"

namespace scoria {

// The numbering is shared with Go.
enum class Status : uint8_t {
  Ok,
  Shape,
  DType,
  Argument,
  EngineMismatch,
  Closed,
  OutOfMemory,
  Unsupported,
  NoDevice,
  DeviceLost,
  Canceled,
  Internal,
};

class Error : public std::exception {
 public:
  Error(Status status, std::string message) : status_(status), message_(std::move(message)) {}
  Status status() const { return status_; }
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  Status status_;
  std::string message_;
};

class Dims;
void appendText(std::string& text, const Dims& dims);
void appendText(std::string& text, double number);
inline void appendText(std::string& text, const char* part) { text += part; }
inline void appendText(std::string& text, const std::string& part) { text += part; }
inline void appendText(std::string& text, DType dtype) { text += nameOf(dtype); }
template <class T>
  requires std::is_integral_v<T>
void appendText(std::string& text, T number) {
  text += std::to_string(number);
}

// Joins words, numbers, dtypes and shapes. Streams would add a megabyte to the archive.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string joined;
  (appendText(joined, parts), ...);
  return joined;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Status status, const Parts&... parts) {
  throw Error(status, text(parts...));
}

template <class... Parts>
void require(bool holds, Status status, const Parts&... parts) {
  if (!holds) [[unlikely]]
    fail(status, static_cast<std::decay_t<const Parts&>>(parts)...);
}

}  // namespace scoria
