// To a plan, each of the caller's inputs is two: its values, then its gradient accumulator.
#include "capi/task.h"
#include "runtime/plan_run.h"

using namespace scoria;
using namespace scoria::capi;

namespace {

class PlanTask : public Task {
 public:
  PlanTask(std::shared_ptr<Plan> plan, Tensors inputs, uint64_t round, Cancel cancel)
      : run_(std::move(plan), std::move(inputs), round, cancel) {}

  std::optional<Tensors> advance(Session& /*session*/, const Tensors& /*answer*/, Cancel cancel) override {
    memory = run_.advance(cancel);
    return memory != nullptr ? std::nullopt : std::optional(run_.takeResults());
  }

 private:
  Plan::Run run_;
};

}  // namespace

int scoria_trace_begin(scoria_call* call, const scoria_handle* inputs, int64_t count, scoria_tensor* stand_ins) {
  return guarded(call, [&] {
    const Session outside(*call);
    std::vector<Variable> given;
    for (int64_t i = 0; i < count; ++i) given.push_back(outside.variable(inputs[i]));
    const auto trace = std::make_shared<Trace>(engineOf(*call));
    call->trace = Handles::all().add(trace);
    const Session inside(*call);
    for (int64_t i = 0; i < count; ++i) {
      const auto& [tensor, leaf, madeIn] = given[i];
      Tensor standIn = trace->addInput(tensor.dtype, tensor.shape(), tensor);
      const Tensor gradient = trace->addInput(tensor.dtype, tensor.shape(), leaf ? leaf->accumulator() : Tensor{});
      std::shared_ptr<Node> standInLeaf;
      if (tensor.edge && tensor.edge.node == leaf) {
        standIn.edge.node = standInLeaf = newLeaf(standIn, trace->id());
        standInLeaf->setAccumulator(gradient);
      } else if (tensor.edge) {
        standIn.edge.node = std::make_shared<Node>(Node::Kind::Outside);
      }
      stand_ins[i] = inside.issue(standIn, standInLeaf);
    }
  });
}

int scoria_trace_finish(scoria_call* call, const scoria_handle* results, int64_t count, scoria_handle* plan) {
  return guarded(call, [&] {
    const Session session(*call);
    *plan = Handles::all().add(std::make_shared<Plan>(*session.trace(), session.tensors(results, count)));
  });
}

int scoria_plan_run(scoria_call* call, scoria_handle handle, const scoria_handle* inputs, int64_t input_count,
                    uint64_t round, const int32_t* cancel, scoria_tensor* results, int64_t result_count,
                    int32_t* accepted) {
  return guarded(call, [&] {
    Session session(*call);
    auto plan = Handles::all().shared<Plan>(handle, "the plan");
    Tensors bound;
    bound.reserve(2 * input_count);
    for (int64_t i = 0; i < input_count; ++i) {
      const Variable variable = session.variable(inputs[i]);
      // No kernel touches an empty accumulator, yet Backward must leave one.
      const bool emptyLeaf = variable.tensor.count() == 0 && variable.leaf && variable.tensor.edge;
      const bool usesGradient = emptyLeaf || plan->usesInput(2 * i + 1);
      require(!usesGradient || variable.leaf, Status::Argument, "an input stopped requiring grad during the run");
      bound.push_back(variable.tensor.detached());
      bound.push_back(usesGradient ? variable.leaf->needAccumulator(session) : Tensor{});
    }
    *accepted = static_cast<int32_t>(plan->accepts(bound));
    if (*accepted == 0) return;
    auto task = std::make_unique<PlanTask>(std::move(plan), std::move(bound), round, Cancel(cancel));
    call->started = 1;
    drive(*call, session, std::move(task), {results, results + result_count}, Cancel(cancel));
  });
}

int scoria_plan_describe(scoria_call* call, scoria_handle plan, char** out) {
  return guarded(call, [&] { *out = copyOut(Handles::all().shared<Plan>(plan, "the plan")->describe()); });
}
