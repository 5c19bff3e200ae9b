#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "kernel/kernel.h"

namespace scoria {

// A flag that another thread may raise during a call.
class Cancel {
 public:
  explicit Cancel(const int32_t* flag = nullptr) : flag_(flag) {}
  void check() const {
    require(flag_ == nullptr || __atomic_load_n(flag_, __ATOMIC_RELAXED) == 0, Status::Canceled, "canceled");
  }

 private:
  const int32_t* flag_;
};

// Lends a kernel working memory, counted against the engine's limit.
class Allocator {
 public:
  virtual ~Allocator() = default;
  virtual Buffer allocate(int64_t bytes) = 0;
  virtual void release(const Buffer& buffer) noexcept = 0;
};

// Memory that goes back when this does. Work that is already queued may still use it.
class Lease : public Buffer {
 public:
  Lease(Allocator& allocator, int64_t size) : Buffer(allocator.allocate(size)), allocator_(allocator) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() { allocator_.release(*this); }

 private:
  Allocator& allocator_;
};

// Kernels prepared once and run many times, by one thread at a time. Their buffers may move between runs.
class Replay {
 public:
  virtual ~Replay() = default;
  virtual void run(Cancel cancel) = 0;
};

struct DeviceInfo {
  enum Kind : uint8_t { Cpu, DiscreteGpu, IntegratedGpu, OtherGpu, Software };
  std::string spec;
  std::string name;
  std::string detail;
  Kind kind = Cpu;
  std::string problem;  // why it cannot be used, if it cannot
};

// An ordered stream of work on one device. Every method may be called from any thread.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual const DeviceInfo& device() const = 0;

  // Throws OutOfMemory. Freed memory may be handed out again while queued work still uses it: the stream's order
  // keeps that safe.
  virtual uint64_t allocate(int64_t bytes) = 0;
  virtual void free(const Buffer& buffer) noexcept = 0;
  virtual void write(uint64_t address, const void* data, int64_t bytes) = 0;
  virtual void read(uint64_t address, void* data, int64_t bytes) = 0;

  virtual bool holds(DType dtype) const = 0;
  // Rowwise and Attention are optional: ops fall back on their composite forms.
  virtual int64_t longestFusedRow() const = 0;
  virtual bool fusesAttention() const = 0;
  virtual bool extendsSort() const { return false; }
  virtual bool scansU64() const { return false; }
  virtual bool extendsGemm() const { return false; }
  // Whether it takes this GEMM, which is paired or has picks. A back end that extendsGemm takes them all.
  virtual bool runsExtended(const Kernel& /*gemm*/) const { return extendsGemm(); }
  // How many of a plan's coming kernels it would run as one, a gang. None of their buffers will then share memory.
  virtual size_t gangAt(std::span<const Kernel* const> /*coming*/) const { return 1; }

  // One instruction over a few dense elements, without the cost of describing a kernel. Only a back end that has no
  // queue offers it.
  using Shortcut = void (*)(void* out, const void* a, const void* b, const void* c, int64_t count);
  virtual Shortcut shortcut(Code /*code*/, DType /*type*/) const { return nullptr; }

  virtual void launch(const Kernel& kernel, Allocator& scratch) = 0;
  // Runs the kernel by itself and returns the device's time for it, in nanoseconds.
  virtual int64_t launchTimed(const Kernel& kernel, Allocator& scratch) = 0;
  // The kernels and the allocator must outlive the result.
  virtual std::unique_ptr<Replay> prepare(std::span<const Kernel> kernels, Allocator& scratch) = 0;
  // Starts queued work without waiting for it.
  virtual void flush() = 0;
  virtual void sync(Cancel cancel) = 0;

  std::atomic<int64_t> dispatches = 0;
  std::atomic<int64_t> submits = 0;
};

}  // namespace scoria
