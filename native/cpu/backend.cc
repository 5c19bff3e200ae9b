#include "cpu/backend.h"

#include <chrono>

#include "cpu/sequence.h"
#include "os/memory.h"
#include "os/processor.h"

namespace scoria::cpu {
namespace {

// From this size, memory is mapped directly: it returns to the system when freed, and may use huge pages.
constexpr int64_t kMappedBytes = 256 << 10;

int64_t level2Bytes() {
  const int64_t reported = os::level2CacheBytes();
  return std::clamp<int64_t>(reported > 0 ? reported : 512 << 10, 256 << 10, 2 << 20);
}

// Runs each kernel at once, on the caller's thread and the pool's.
class CpuBackend : public Backend {
 public:
  explicit CpuBackend(int threads) : pool_(threads) {}

  const DeviceInfo& device() const override { return device_; }

  uint64_t allocate(int64_t bytes) override {
    void* data =
        bytes < kMappedBytes ? os::allocateAligned(kCacheLine, roundUp(bytes, kCacheLine)) : os::allocatePages(bytes);
    require(data != nullptr, Status::OutOfMemory, "the system has no room for ", bytes, " more bytes");
    return reinterpret_cast<uint64_t>(data);
  }

  void free(const Buffer& buffer) noexcept override {
    void* data = reinterpret_cast<void*>(buffer.address);
    if (buffer.bytes < kMappedBytes) os::freeAligned(data);
    else os::freePages(data, buffer.bytes);
  }

  void write(uint64_t address, const void* data, int64_t bytes) override {
    std::memcpy(reinterpret_cast<void*>(address), data, bytes);
  }
  void read(uint64_t address, void* data, int64_t bytes) override {
    std::memcpy(data, reinterpret_cast<const void*>(address), bytes);
  }

  bool holds(DType /*dtype*/) const override { return true; }
  int64_t longestFusedRow() const override { return 1 << 18; }
  bool fusesAttention() const override { return true; }
  bool extendsSort() const override { return true; }
  bool scansU64() const override { return true; }
  bool extendsGemm() const override { return true; }
  Shortcut shortcut(Code code, DType type) const override { return simd_.primitive(code, type); }

  void launch(const Kernel& kernel, Allocator& scratch) override {
    dispatches.fetch_add(1, std::memory_order_relaxed);
    const Machine machine{simd_, pool_, scratch, level2Bytes_};
    std::visit([&](const auto& family) { run(machine, kernel, family); }, kernel.family);
  }

  int64_t launchTimed(const Kernel& kernel, Allocator& scratch) override {
    const auto start = std::chrono::steady_clock::now();
    launch(kernel, scratch);
    return std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
  }

  std::unique_ptr<Replay> prepare(std::span<const Kernel> kernels, Allocator& scratch) override {
    return std::make_unique<Sequence>(*this, Machine{simd_, pool_, scratch, level2Bytes_}, kernels, runningSequences_);
  }

  void flush() override {}
  void sync(Cancel cancel) override { cancel.check(); }

 private:
  const Simd& simd_ = chooseSimd();
  const DeviceInfo device_ = describeDevice();
  const int64_t level2Bytes_ = level2Bytes();
  ThreadPool pool_;
  std::atomic<int> runningSequences_ = 0;
};

}  // namespace

DeviceInfo describeDevice() { return {"cpu", os::processorName(), chooseSimd().name, DeviceInfo::Cpu}; }

std::unique_ptr<Backend> openDevice(int threads) { return std::make_unique<CpuBackend>(threads); }

}  // namespace scoria::cpu
