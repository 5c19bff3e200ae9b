// Work that can pause for the caller.
#pragma once

#include "autograd/walk.h"
#include "capi/call.h"
#include "runtime/host_memory.h"

namespace scoria::capi {

class Task {
 public:
  virtual ~Task() = default;
  // Returns the results, or nothing if it has paused.
  virtual std::optional<Tensors> advance(Session& session, const Tensors& answer, Cancel cancel) = 0;

  // What it has paused with: one or the other.
  const HostMemory* memory = nullptr;
  std::optional<Walk::Question> question;
  const Tensors* lent = nullptr;  // in place of the memory
  bool recorded = false;          // the answer must be
};

// Advances the task, and then issues its results or sets call.paused.
void drive(scoria_call& call, Session& session, std::unique_ptr<Task> task, std::span<scoria_tensor> results,
           Cancel cancel = Cancel(), const Tensors& answer = {});

// Drives a walk. Its results follow the value, if one is given.
void drive(scoria_call& call, Session& session, Walk walk, std::span<scoria_tensor> results = {}, Tensor value = {});

}  // namespace scoria::capi
