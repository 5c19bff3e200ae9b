#include "capi/task.h"

using namespace scoria;
using namespace scoria::capi;

namespace {

// The paused tasks. They are apart from the handles, since closing an engine must not free memory that a host step is
// using.
class Pauses {
 public:
  // Never destroyed: other threads may still be in calls while the process exits.
  static Pauses& all() {
    static auto* const table = new Pauses;
    return *table;
  }

  uint64_t add(std::unique_ptr<Task> task) {
    const std::lock_guard guard(mutex_);
    tasks_.emplace(++last_, std::move(task));
    return last_;
  }

  // Only the caller that it has paused for can end the task.
  const Task& find(uint64_t paused) {
    const std::lock_guard guard(mutex_);
    return *tasks_.at(paused);
  }

  std::unique_ptr<Task> take(uint64_t paused) {
    const std::lock_guard guard(mutex_);
    const auto entry = tasks_.extract(paused);
    return entry ? std::move(entry.mapped()) : nullptr;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<uint64_t, std::unique_ptr<Task>> tasks_;
  uint64_t last_ = 0;
};

class WalkTask : public Task {
 public:
  WalkTask(Walk walk, Tensor value) : walk_(std::move(walk)), value_(std::move(value)) {
    recorded = walk_.isRecorded();
  }

  std::optional<Tensors> advance(Session& session, const Tensors& answer, Cancel /*cancel*/) override {
    if (question) walk_.answer(session, answer);
    question = walk_.advance(session);
    if (question) return std::nullopt;
    Tensors results = walk_.finish(session);
    if (value_) results.insert(results.begin(), recorded ? value_ : value_.detached());
    return results;
  }

 private:
  Walk walk_;
  const Tensor value_;
};

}  // namespace

void capi::drive(scoria_call& call, Session& session, std::unique_ptr<Task> task, std::span<scoria_tensor> results,
                 Cancel cancel, const Tensors& answer) {
  if (auto made = task->advance(session, answer, cancel))
    return session.issue(std::move(*made), results.data(), std::ssize(results));
  call.function = task->question ? task->question->function : 0;
  call.paused = Pauses::all().add(std::move(task));
}

void capi::drive(scoria_call& call, Session& session, Walk walk, std::span<scoria_tensor> results, Tensor value) {
  drive(call, session, std::make_unique<WalkTask>(std::move(walk), std::move(value)), results);
}

int scoria_host_memory(scoria_call* call, scoria_span* spans, int64_t count) {
  return guarded(call, [&] {
    const HostMemory* memory = Pauses::all().find(call->paused).memory;
    require(memory != nullptr && std::ssize(memory->spans()) == count, Status::Internal, "another step has paused");
    for (const std::span<std::byte> span : memory->spans()) *spans++ = {span.data(), std::ssize(span)};
  });
}

int scoria_host_tensors(scoria_call* call, scoria_tensor* tensors, int64_t count) {
  return guarded(call, [&] {
    const Session session(*call);
    const Tensors* lent = Pauses::all().find(call->paused).lent;
    require(lent != nullptr, Status::Internal, "another step has paused");
    session.issue(*lent, tensors, count);
  });
}

int scoria_host_question(scoria_call* call, scoria_tensor* tensors, int64_t tensor_count, int32_t* flags,
                         int64_t flag_count) {
  return guarded(call, [&] {
    const Session session(*call);
    const Task& task = Pauses::all().find(call->paused);
    const auto& [function, gradients, saved, wanted] = task.question.value();
    require(std::ssize(gradients) + std::ssize(saved) == tensor_count && std::ssize(wanted) + 1 == flag_count,
            Status::Internal, "another step has paused");
    *flags = static_cast<int32_t>(task.recorded);
    std::ranges::copy(wanted, flags + 1);
    for (const Tensors* list : {&gradients, &saved}) {
      for (const Tensor& tensor : *list) *tensors++ = tensor ? session.issue(tensor) : scoria_tensor{};
    }
  });
}

int scoria_resume(scoria_call* call, const scoria_handle* answer, int64_t answer_count, const int32_t* cancel,
                  scoria_tensor* results, int64_t result_count) {
  return guarded(call, [&] {
    std::unique_ptr<Task> task = Pauses::all().take(std::exchange(call->paused, 0));
    require(task != nullptr, Status::Internal, "nothing is paused");
    Session session(*call);
    Tensors given;
    for (const scoria_handle handle : std::span(answer, answer_count))
      given.push_back(handle != 0 ? session.tensor(handle) : Tensor{});
    drive(*call, session, std::move(task), {results, results + result_count}, Cancel(cancel), given);
  });
}

void scoria_abandon(uint64_t paused) { Pauses::all().take(paused); }
