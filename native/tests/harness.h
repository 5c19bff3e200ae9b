// Runs hand-built kernels on the first Vulkan device.
#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "vulkan/adapter.h"
#include "vulkan/backend.h"

namespace scoria::vulkan {

// Every array has guard bytes on both sides, and all memory starts as NaN bits, so stray writes and stale reads show.
class OnDevice : public testing::Test, public Allocator {
 protected:
  void SetUp() override;
  void TearDown() override;

  // Moves the rest of the test to a device of its own, opened with these settings after those of the environment.
  void retune(const std::string& settings);

  Buffer allocate(int64_t bytes) override;
  void release(const Buffer& buffer) noexcept override { backend->free(buffer); }

  Operand array(DType dtype, const Dims& shape);
  template <class T>
  Operand upload(DType dtype, const Dims& shape, const std::vector<T>& values) {
    const Operand operand = array(dtype, shape);
    backend->write(operand.address(), values.data(), std::ssize(values) * sizeof(T));
    return operand;
  }
  template <class T>
  std::vector<T> download(const Operand& operand) {
    std::vector<T> values(operand.layout.count() * sizeOf(operand.dtype) / sizeof(T));
    backend->read(operand.address(), values.data(), std::ssize(values) * sizeof(T));
    return values;
  }
  void launch(const Kernel& kernel) { backend->launch(kernel, *this); }

  // Small whole numbers, whose float sums are exact in any order.
  template <class T>
  std::vector<T> wholeNumbers(int64_t count, int low, int high) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(low + static_cast<int64_t>(random() % (high - low + 1)));
    return values;
  }

  Backend* backend = nullptr;
  std::mt19937_64 random;

 private:
  std::deque<Buffer> buffers_;
  std::unique_ptr<Backend> retuned_;
};

// Sets an environment variable while it lives.
class Variable {
 public:
  Variable(const char* name, const std::string& value);
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable();

 private:
  const char* name_;
  std::optional<std::string> before_;
};

// As an H100 describes itself.
inline Adapter largeGpu() {
  const MatrixSupport all{{16, 16, 16}, Coopmat2::Whole};
  return {.info = {.name = "Some GPU (8 GB)", .kind = DeviceInfo::DiscreteGpu},
          .vendor = kNvidia,
          .driver = VK_DRIVER_ID_NVIDIA_PROPRIETARY,
          .multiprocessors = 132,
          .subgroupSize = 32,
          .limits = {1024, 49152},
          .matrixUnit = {all, all, 8192}};
}

template <class F>
Status statusOf(F&& f) {
  try {
    f();
  } catch (const Error& error) {
    return error.status();
  }
  return Status::Ok;
}

// Reports the first difference alone: the arrays may hold millions of elements.
template <class T>
testing::AssertionResult same(const std::vector<T>& got, const std::vector<T>& want) {
  if (got.size() != want.size()) return testing::AssertionFailure() << got.size() << " elements, not " << want.size();
  const auto [at, expected] = std::ranges::mismatch(got, want);
  if (at == got.end()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "element " << at - got.begin() << " is " << +*at << ", not " << +*expected;
}

}  // namespace scoria::vulkan
