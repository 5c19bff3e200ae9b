#include "tests/harness.h"

namespace scoria::vulkan {
namespace {

constexpr int64_t kGuardBytes = 64;

// One for all tests, so that each pipeline is compiled once.
std::unique_ptr<Backend>& sharedBackend() {
  static std::unique_ptr<Backend> backend;
  return backend;
}

// Drivers and layers must not be called while the process exits.
class ClosesBackend : public testing::Environment {
  void TearDown() override { sharedBackend().reset(); }
};
[[maybe_unused]] const testing::Environment* const kCloser = testing::AddGlobalTestEnvironment(new ClosesBackend);

}  // namespace

Variable::Variable(const char* name, const std::string& value) : name_(name) {
  if (const char* before = getenv(name)) before_ = before;
  setenv(name, value.c_str(), 1);
}

Variable::~Variable() {
  if (before_) setenv(name_, before_->c_str(), 1);
  else unsetenv(name_);
}

void OnDevice::SetUp() {
  if (sharedBackend() == nullptr) sharedBackend() = openDevice(0);
  backend = sharedBackend().get();
}

void OnDevice::TearDown() {
  const std::vector<uint8_t> untouched(kGuardBytes, 0xff);
  std::vector<uint8_t> guard(kGuardBytes);
  for (const Buffer& buffer : buffers_) {
    for (const int64_t offset : {int64_t{0}, buffer.bytes - kGuardBytes}) {
      backend->read(buffer.address + offset, guard.data(), kGuardBytes);
      EXPECT_TRUE(same(guard, untouched)) << "a kernel wrote outside its operand";
    }
    release(buffer);
  }
  buffers_.clear();
}

void OnDevice::retune(const std::string& settings) {
  OnDevice::TearDown();
  const char* given = getenv("SCORIA_VULKAN_TUNING");
  const Variable tuning("SCORIA_VULKAN_TUNING", text(given != nullptr ? given : "", ",", settings));
  retuned_ = openDevice(0);
  backend = retuned_.get();
}

Buffer OnDevice::allocate(int64_t bytes) {
  const Buffer buffer{backend->allocate(bytes), bytes};
  backend->write(buffer.address, std::vector<uint8_t>(bytes, 0xff).data(), bytes);
  return buffer;
}

Operand OnDevice::array(DType dtype, const Dims& shape) {
  Buffer& buffer = buffers_.emplace_back(allocate(shape.product() * sizeOf(dtype) + 2 * kGuardBytes));
  return {&buffer, dtype, Access::Read, Layout::dense(shape, kGuardBytes / sizeOf(dtype))};
}

}  // namespace scoria::vulkan
