#include "runtime/fault.h"

#include <mutex>

#include "runtime/stream.h"

namespace scoria {

// The outcome of some checks. Its fields are guarded by faultMutex.
struct Fault {
  Tensor code;  // absent once it is known to be zero
  bool reported = false;
  // The latest of the faults that this one was joined from, and the last one that it went into. They spare most joins.
  std::vector<std::weak_ptr<Fault>> parts;
  std::weak_ptr<Fault> joined;
};

namespace {

constexpr size_t kMostParts = 32;

// Never destroyed: other threads may still be in calls while the process exits.
std::mutex& faultMutex() {
  static auto* const mutex = new std::mutex;
  return *mutex;
}

bool covers(const std::shared_ptr<Fault>& whole, const std::shared_ptr<Fault>& part) {
  return whole == part || std::ranges::any_of(whole->parts, [&](const auto& own) { return own.lock() == part; });
}

void addPart(const std::shared_ptr<Fault>& whole, const std::shared_ptr<Fault>& part) {
  if (part && part->code && whole->parts.size() < kMostParts && !covers(whole, part)) whole->parts.emplace_back(part);
}

// Stream::launch would look for faults again.
Tensor largerOf(const Tensor& a, const Tensor& b) {
  Tensor result = Stream(a.storage->engine, nullptr).empty(DType::I64, {});
  Kernel kernel{Pointwise{}, {}};
  Sweep& sweep = kernel.sweep;
  sweep.store(result.operand(), max(sweep.load(a.operand(Dims{})), sweep.load(b.operand(Dims{}))));
  coalesce(kernel);
  a.storage->engine->launch(kernel, "Check");
  return result;
}

int64_t valueOf(const Tensor& code) {
  int64_t value = 0;
  code.storage->engine->backend->read(code.operand().address(), &value, sizeof value);
  return value;
}

void failUnlessZero(int64_t code) {
  const int64_t detail = code & UINT32_MAX;
  switch (static_cast<Rule>(code >> 32)) {
    case Rule::Label: fail(Status::Argument, "a label for CrossEntropy is out of range for ", detail, " classes");
    case Rule::Token: fail(Status::Argument, "a token is out of range for an Embedding of ", detail, " rows");
    case Rule::Index:
      fail(Status::Argument, "an index for IndexSelect or a like gather is out of range for an extent of ", detail);
    case Rule::Row: fail(Status::Argument, "an index for SetRows is out of range for ", detail, " rows");
    case Rule::Fit:
      fail(Status::Argument, "an integer result overflows ", static_cast<DType>(detail),
           ": Cast to a wider type first");
  }
}

}  // namespace

void Doubt::inherit(Storage& source) {
  std::shared_ptr<Fault> fault;
  {
    const std::lock_guard guard(faultMutex());
    fault = source.fault;
    if (!fault || !fault->code || (fault->reported && source.version > 0)) {
      source.fault = nullptr;
      source.hasFault = false;
      return;
    }
  }
  join(fault);
}

void Doubt::addCheck(const Tensor& code) {
  if (code.storage->engine->backend->device().kind == DeviceInfo::Cpu) return failUnlessZero(valueOf(code));
  add(*code.storage);
  {
    // A chain of codes, each holding the one before, would grow with every step.
    const std::lock_guard guard(faultMutex());
    code.storage->fault = nullptr;
    code.storage->hasFault = false;
  }
  join(std::make_shared<Fault>(Fault{.code = code}));
}

void Doubt::join(const std::shared_ptr<Fault>& other) {
  std::unique_lock lock(faultMutex());
  if (!other->code || (fault_ && fault_->code && covers(fault_, other))) return;
  if (!fault_ || !fault_->code || covers(other, fault_)) {
    fault_ = other;
    return;
  }
  auto whole = fault_->joined.lock();
  if (!whole || whole->reported || whole->parts.size() < 2 || whole->parts[0].lock() != fault_ ||
      whole->parts[1].lock() != other) {
    const Tensor a = fault_->code, b = other->code;
    lock.unlock();
    whole = std::make_shared<Fault>(Fault{.code = largerOf(a, b), .parts = {fault_, other}});
    lock.lock();
    for (size_t i = 0; i < kMostParts; ++i) {
      for (const Fault* side : {fault_.get(), other.get()}) {
        if (i < side->parts.size()) addPart(whole, side->parts[i].lock());
      }
    }
    fault_->joined = whole;
  }
  fault_ = whole;
}

void Doubt::assign(Storage& target) const {
  const std::lock_guard guard(faultMutex());
  target.fault = fault_;
  target.hasFault = true;
}

Tensor Doubt::code() const {
  if (!fault_) return {};
  const std::lock_guard guard(faultMutex());
  return fault_->code;
}

void Doubt::settle() const {
  const Tensor pending = code();
  if (!pending) return;
  const int64_t value = valueOf(pending);
  const auto conclude = [&](Fault& fault) {
    if (value == 0) fault.code = {};
    else fault.reported = true;
  };
  {
    const std::lock_guard guard(faultMutex());
    conclude(*fault_);
    for (const auto& part : fault_->parts) {
      if (const auto alive = part.lock()) conclude(*alive);
    }
  }
  failUnlessZero(value);
}

}  // namespace scoria
