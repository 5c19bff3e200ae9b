#include "runtime/stream.h"

#include "runtime/encoded.h"
#include "runtime/fault.h"
#include "runtime/trace.h"

namespace scoria {

namespace {

// A plain copy of 16-bit floats moves their bits. Through F32 it would be slower, and would change a NaN's payload.
void copyAsIntegers(Sweep& sweep) {
  auto& code = sweep.program.code;
  if (code.size() != 2 || code[0].code != Code::Load || code[0].type != code[1].type) return;
  if (code[0].type != DType::F16 && code[0].type != DType::BF16) return;
  for (Instruction& instruction : code) instruction.type = sweep.operands[instruction.slot].dtype = DType::U16;
}

}  // namespace

void coalesce(Kernel& kernel) {
  if (kernel.is<Pointwise>()) {
    copyAsIntegers(kernel.sweep);
    kernel.sweep.coalesce();
  }
  if (auto* reduce = std::get_if<Reduce>(&kernel.family)) reduce->keptRank = kernel.sweep.coalesce(reduce->keptRank);
}

void Stream::checkUsable(const Tensor& tensor) const {
  require(tensor.storage->engine == engine_, Status::EngineMismatch, "the tensors belong to different engines");
  const uint64_t owner = tensor.storage->trace;
  require(owner == 0 || (trace_ != nullptr && owner == trace_->id()), Status::Argument,
          "a traced tensor is used outside its traced function, or on another goroutine");
}

Tensor Stream::empty(DType dtype, const Dims& shape) {
  const int64_t bytes = checkShape(shape) * sizeOf(dtype);
  require(backend().holds(dtype), Status::Unsupported, dtype, " is not supported on ", backend().device().spec);
  return {std::make_shared<Storage>(engine_, bytes, trace_ != nullptr ? trace_->id() : 0), dtype, Layout::dense(shape)};
}

Tensor Stream::full(DType dtype, const Dims& shape, double value) {
  Tensor tensor = empty(dtype, shape);
  fill(tensor, value);
  return tensor;
}

Tensor Stream::upload(DType dtype, const Dims& shape, const void* data, int64_t bytes) {
  const int64_t count = checkShape(shape);
  require(count * sizeOf(dtype) == bytes, Status::Shape, "shape ", shape, " of ", dtype, " needs ", count,
          " elements (", count * sizeOf(dtype), " bytes), got ", bytes / sizeOf(dtype), " (", bytes, " bytes)");
  Tensor tensor = eager().empty(dtype, shape);
  if (bytes > 0) engine_->backend->write(tensor.storage->address, data, bytes);
  return trace_ != nullptr ? trace_->addSource(empty(dtype, shape), {Source::Constant, tensor}) : tensor;
}

void Stream::download(const Tensor& tensor, void* data, int64_t bytes) {
  require(trace_ == nullptr, Status::Argument, "the host cannot read a tensor inside a traced function");
  require(bytes == tensor.byteCount(), Status::Internal, "the buffer does not match the tensor");
  ++engine_->hostWaits;
  Doubt doubt;
  doubt.add(*tensor.storage);
  doubt.settle();
  if (bytes > 0) engine_->backend->read(dense(tensor).operand().address(), data, bytes);
}

Tensor Stream::seed(uint64_t seed) {
  if (trace_ != nullptr) return trace_->addSeed(empty(DType::U64, {2}), seed);
  if (seed == 0) {
    const uint64_t state = engine_->seeds.claim(1);
    if (seedsDrawn_++ == 0) stateBeforeSeeds_ = state;
    seed = SeedSequence::seedAfter(state, 0);
  }
  const std::array<uint64_t, 2> words{seed, 0};
  return upload(DType::U64, {2}, words.data(), sizeof words);
}

void Stream::launch(Kernel kernel) {
  bool writes = false, encoded = false;
  forEachOperand(kernel, [&](const Operand& operand) {
    writes |= operand.writes() && operand.layout.count() > 0;
    encoded |= operand.isEncoded();
  });
  if (!writes) return;
  const Tensors decoded = encoded ? decodeOperands(*this, kernel) : Tensors{};
  const char* suffix = backward ? "'" : "";
  if (trace_ != nullptr) return trace_->record(std::move(kernel), text(label, suffix));
  coalesce(kernel);
  Doubt doubt;
  forEachOperand(kernel, [&](const Operand& operand) { doubt.add(static_cast<Storage&>(*operand.buffer)); });
  engine_->launch(kernel, label, suffix);
  forEachOperand(kernel, [&](const Operand& operand) {
    if (!operand.writes()) return;
    auto& storage = static_cast<Storage&>(*operand.buffer);
    storage.blank.store(false, std::memory_order_relaxed);
    doubt.passTo(storage);
  });
}

void Stream::markBlank(const Tensor& accumulator) {
  if (trace_ != nullptr) trace_->markBlank(*accumulator.storage);
  else accumulator.storage->blank = true;
}

void Stream::check(const Tensor& code, const Tensor& dependent) {
  if (trace_ != nullptr) return trace_->addCheck(code);
  Doubt doubt;
  doubt.add(*dependent.storage);
  doubt.addCheck(code);
  doubt.passTo(*dependent.storage);
}

Tensor Stream::faultOf(const Tensors& tensors) {
  if (trace_ != nullptr) return trace_->fault();
  Doubt doubt;
  for (const Tensor& tensor : tensors) doubt.add(*tensor.storage);
  return doubt.code();
}

void Stream::fill(const Tensor& target, double value) {
  Sweep sweep{target.shape()};
  sweep.store(target.operand(), sweep.scalar(target.dtype, value));
  launch(std::move(sweep));
}

void Stream::copy(const Tensor& target, const Tensor& source) {
  Sweep sweep{target.shape()};
  sweep.store(target.operand(), sweep.load(source.operand()));
  launch(std::move(sweep));
}

Tensor Stream::clone(const Tensor& tensor) {
  Tensor result = empty(tensor.dtype, tensor.shape());
  copy(result, tensor);
  return result;
}

}  // namespace scoria
