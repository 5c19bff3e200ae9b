// What every C function does first and last.
#pragma once

#include "autograd/recorder.h"
#include "capi/handles.h"
#include "include/scoria.h"

namespace scoria::capi {

// Turns the exception being handled into a status and a message.
int report(scoria_call& call) noexcept;

template <class F>
int guarded(scoria_call* call, const F& body) noexcept {
  try {
    body();
    return 0;
  } catch (...) {
    return report(*call);
  }
}

std::shared_ptr<Engine> engineOf(const scoria_call& call);
char* copyOut(const std::string& text);

// A recorder for the call's engine, trace and gradient mode, which also resolves and issues tensor handles.
class Session : public Recorder {
 public:
  explicit Session(scoria_call& call);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() override { call_.live_bytes = engine().pool.liveBytes(); }

  Variable variable(scoria_handle handle) const;
  Tensor tensor(scoria_handle handle) const;
  Tensors tensors(const scoria_handle* handles, int64_t count) const;

  scoria_tensor issue(Tensor tensor, std::shared_ptr<Node> leaf = nullptr) const;
  void issue(Tensors tensors, scoria_tensor* out, int64_t count) const;

 private:
  Session(scoria_call& call, std::shared_ptr<Trace> trace);

  scoria_call& call_;
  std::shared_ptr<Trace> heldTrace_;
  const Override<Trace*> active_{Trace::active, heldTrace_.get()};
};

std::shared_ptr<Node> newLeaf(const Tensor& tensor, uint64_t trace);
bool isLeaf(const Variable& variable);
// The node that holds a leaf's accumulator, which is made if need be.
std::shared_ptr<Node> leafOf(scoria_handle handle);

}  // namespace scoria::capi
