#include "capi/call.h"

#include <cstdio>

namespace scoria::capi {

int report(scoria_call& call) noexcept {
  const auto answer = [&](Status status, const char* message) {
    std::snprintf(call.message, sizeof call.message, "%s", message);
    return static_cast<int>(status);
  };
  try {
    throw;
  } catch (const Error& error) {
    return answer(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    // This can happen anywhere, so the call may be half done and must not be repeated.
    call.started = 1;
    return answer(Status::OutOfMemory, "the host is out of memory");
  } catch (const std::exception& error) {
    return answer(Status::Internal, error.what());
  } catch (...) {
    return answer(Status::Internal, "unknown failure");
  }
}

std::shared_ptr<Engine> engineOf(const scoria_call& call) {
  return Handles::all().shared<Engine>(call.engine, "the engine");
}

char* copyOut(const std::string& text) {
  char* copy = strdup(text.c_str());
  if (copy == nullptr) throw std::bad_alloc();
  return copy;
}

Session::Session(scoria_call& call)
    : Session(call, call.trace != 0 ? Handles::all().shared<Trace>(call.trace, "the trace") : nullptr) {}

Session::Session(scoria_call& call, std::shared_ptr<Trace> trace)
    : Recorder(engineOf(call), trace.get()), call_(call), heldTrace_(std::move(trace)) {
  recording = call.no_grad == 0;
  require(!heldTrace_ || &heldTrace_->stream().engine() == &engine(), Status::EngineMismatch,
          "a traced function may use only one engine");
}

Variable Session::variable(scoria_handle handle) const {
  Variable found = Handles::all().with<Variable>(handle, "a tensor", [](const Variable& v) { return v; });
  checkUsable(found.tensor);
  return found;
}

Tensor Session::tensor(scoria_handle handle) const {
  Tensor found = Handles::all().with<Variable>(handle, "a tensor", [](const Variable& v) { return v.tensor; });
  checkUsable(found);
  return found;
}

Tensors Session::tensors(const scoria_handle* handles, int64_t count) const {
  Tensors found;
  found.reserve(count);
  for (int64_t i = 0; i < count; ++i) found.push_back(tensor(handles[i]));
  return found;
}

scoria_tensor Session::issue(Tensor tensor, std::shared_ptr<Node> leaf) const {
  scoria_tensor out{.rank = tensor.rank(), .dtype = static_cast<int32_t>(tensor.dtype)};
  std::ranges::copy(tensor.shape(), out.shape);
  out.handle = Handles::all().add(Variable{std::move(tensor), std::move(leaf), heldTrace_ ? heldTrace_->id() : 0});
  return out;
}

void Session::issue(Tensors tensors, scoria_tensor* out, int64_t count) const {
  require(std::ssize(tensors) == count, Status::Internal, "expected ", count, " results, got ", tensors.size());
  int64_t issued = 0;
  try {
    for (; issued < count; ++issued) out[issued] = issue(std::move(tensors[issued]));
  } catch (...) {
    while (issued > 0) Handles::all().release(out[--issued].handle);
    throw;
  }
}

std::shared_ptr<Node> newLeaf(const Tensor& tensor, uint64_t trace) {
  require(isFloat(tensor.dtype), Status::DType, "only float types have gradients, got ", tensor.dtype);
  require(!tensor.isEncoded(), Status::Argument, "a quantised tensor cannot require grad: Clone decodes it");
  auto leaf = std::make_shared<Node>(Node::Kind::Leaf);
  leaf->outline = {nullptr, tensor.dtype, tensor.layout};
  leaf->trace = trace;
  return leaf;
}

}  // namespace scoria::capi
