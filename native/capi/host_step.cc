#include "autograd/host_gradient.h"
#include "capi/task.h"
#include "runtime/fault.h"

using namespace scoria;
using namespace scoria::capi;

namespace {

class EagerStep : public Task {
 public:
  EagerStep(Engine& engine, Tensors inputs, Tensors results, const std::vector<Operand>& operands)
      : inputs_(std::move(inputs)), results_(std::move(results)), memory_(engine, operands) {}

  std::optional<Tensors> advance(Session& /*session*/, const Tensors& /*answer*/, Cancel /*cancel*/) override {
    if (std::exchange(memory, &memory_) == nullptr) return std::nullopt;
    memory_.commit();
    return results_;
  }

 private:
  const Tensors inputs_;
  const Tensors results_;
  HostMemory memory_;
};

}  // namespace

int scoria_host_step(scoria_call* call, const scoria_handle* inputs, int64_t input_count, const int64_t* outlines,
                     int64_t outline_length, int32_t lends, scoria_tensor* results, int64_t result_count) {
  return guarded(call, [&] {
    Session session(*call);
    std::vector<Operand> operands;
    Tensors given = session.tensors(inputs, input_count);
    for (Tensor& input : given) {
      if (lends == 0) input = session.dense(input);
      operands.push_back(input.operand());
    }
    const Attributes attributes{{outlines, outlines + outline_length}};
    AttributeReader reader(attributes);
    Tensors made;
    while (std::ssize(made) < result_count) {
      const DType dtype = reader.dtype();
      operands.push_back(made.emplace_back(session.empty(dtype, reader.dims())).operand(Access::Write));
    }
    if (session.trace() != nullptr) {
      session.trace()->recordHostStep(std::move(operands), lends != 0);
      return session.issue(std::move(made), results, result_count);
    }
    require(lends == 0, Status::Internal, "only a plan lends its tensors");
    Doubt doubt;
    for (const Tensor& input : given) doubt.add(*input.storage);
    doubt.settle();
    drive(*call, session, std::make_unique<EagerStep>(session.engine(), std::move(given), std::move(made), operands),
          {results, results + result_count});
  });
}

int scoria_host_gradient(scoria_call* call, uint64_t function, int32_t portable, const scoria_handle* inputs,
                         int64_t input_count, const scoria_handle* saved, int64_t saved_count,
                         const scoria_handle* results, int64_t result_count) {
  return guarded(call, [&] {
    const Session session(*call);
    const auto node = hostNode(function, portable != 0, session.tensors(inputs, input_count),
                               session.tensors(saved, saved_count), session.tensors(results, result_count));
    for (int i = 0; i < result_count; ++i) {
      Handles::all().with<Variable>(results[i], "a tensor", [&](Variable& variable) {
        if (isFloat(variable.tensor.dtype) && !variable.tensor.edge) variable.tensor.edge = {node, i};
      });
    }
  });
}

int scoria_unused_functions(uint64_t* functions, int32_t capacity) {
  return HostGradient::takeUnused({functions, functions + capacity});
}

int scoria_inner_pull_back(scoria_call* call, const scoria_handle* values, const scoria_handle* weights,
                           int64_t value_count, const scoria_handle* watched, int64_t count, int32_t once,
                           scoria_tensor* results) {
  return guarded(call, [&] {
    Session session(*call);
    const auto walk = once != 0 ? Walk::toWatched : Walk::inner;
    drive(*call, session,
          walk(session, session.tensors(values, value_count), session.tensors(weights, value_count),
               session.tensors(watched, count)),
          {results, results + count});
  });
}
