// To a plan, each of the caller's inputs is two: its values, then its gradient accumulator.
#include "autograd/graph_pattern.h"
#include "capi/task.h"
#include "runtime/plan_run.h"

using namespace scoria;
using namespace scoria::capi;

namespace {

// A plan, and what its function does to gradient state.
struct RecordedPlan : Plan {
  RecordedPlan(Trace& trace, Tensors results, GraphPattern pattern)
      : Plan(trace, std::move(results)),
        graph(std::move(pattern)),
        filledLeaves(trace.filledLeaves.begin(), trace.filledLeaves.end()) {
    for (const std::shared_ptr<Node>& node : trace.inputNodes)
      fillsInput.push_back(node && node->presence() == Node::Presence::Traced);
  }

  const GraphPattern graph;
  const std::vector<std::shared_ptr<Node>> filledLeaves;
  std::vector<bool> fillsInput;
};

struct Arguments {
  Tensors tensors;
  std::vector<GradientEdge> edges;
};

Arguments argumentsOf(Session& session, const RecordedPlan& plan, std::span<const scoria_handle> inputs) {
  Arguments arguments;
  arguments.tensors.reserve(2 * inputs.size());
  arguments.edges.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    Variable variable = session.variable(inputs[i]);
    const bool usesAccumulator = plan.fillsInput.at(i) || plan.usesInput(2 * i + 1);
    GradientEdge edge = std::exchange(variable.tensor.edge, {});
    // The function may track an input that the caller does not.
    if (usesAccumulator || (plan.graph.reaches(i) && !edge)) edge = {leafOf(inputs[i])};
    arguments.tensors.push_back(std::move(variable.tensor));
    arguments.tensors.push_back(usesAccumulator ? edge.node->reserveAccumulator(session) : Tensor{});
    arguments.edges.push_back(std::move(edge));
  }
  return arguments;
}

class PlanTask : public Task {
 public:
  PlanTask(const std::shared_ptr<RecordedPlan>& plan, Arguments arguments, uint64_t round, const int32_t* cancel)
      : plan_(*plan),
        edges_(std::move(arguments.edges)),
        run_(plan, std::move(arguments.tensors), round, Cancel(cancel), cancel != nullptr) {}
  PlanTask(const PlanTask&) = delete;
  PlanTask& operator=(const PlanTask&) = delete;

  ~PlanTask() override {
    if (!run_.hasTakenEffect()) return;
    for (const std::shared_ptr<Node>& leaf : plan_.filledLeaves) leaf->showAccumulator();
    for (size_t i = 0; i < edges_.size(); ++i) {
      if (plan_.fillsInput[i]) edges_[i].node->showAccumulator();
    }
  }

  std::optional<Tensors> advance(Session& /*session*/, const Tensors& /*answer*/, Cancel cancel) override {
    memory = run_.advance(cancel);
    lent = &run_.lent();
    if (memory != nullptr) return std::nullopt;
    Tensors results = run_.takeResults();
    plan_.graph.attach(results, edges_, [&](size_t input, const Tensor& traced) { return run_.locate(input, traced); });
    return results;
  }

 private:
  const RecordedPlan& plan_;
  const std::vector<GradientEdge> edges_;
  Plan::Run run_;
};

scoria_tensor standInFor(const Session& inside, const Variable& given, bool keepsLayout) {
  Trace& trace = *inside.trace();
  const Tensor& tensor = given.tensor;
  const Tensor accumulator = given.leaf ? given.leaf->accumulator() : Tensor{};
  Tensor standIn = trace.addInput(tensor.dtype, tensor.shape(), tensor, keepsLayout && !tensor.layout.isDense());
  trace.followLayout(standIn);
  const Tensor gradient = trace.addInput(tensor.dtype, tensor.shape(), accumulator);
  std::shared_ptr<Node>& node = trace.inputNodes.emplace_back();
  if (!isLeaf(given)) {
    const Tensors outside{tensor};
    node = std::make_shared<Node>(Node::Kind::Outside, std::make_shared<Record>(ops::kCopy, tensor.edge.node->origin,
                                                                                outside, Attributes{}, outside));
  } else if (isFloat(tensor.dtype) && !standIn.isEncoded()) {
    node = newLeaf(standIn, trace.id());
    node->standInFor(gradient, static_cast<bool>(accumulator));
  }
  if (tensor.edge) standIn.edge = {node};
  return inside.issue(standIn, isLeaf(given) ? node : nullptr);
}

Tensor resultOf(Session& session, scoria_handle handle) {
  const Variable variable = session.variable(handle);
  Trace& trace = *session.trace();
  // Results belong to the caller, so none may be memory that a later run uses.
  if (!trace.makes(*variable.tensor.storage)) return session.call(ops::kCopy, {variable.tensor});
  // The caller would expect the gradient state of a leaf that the function has made.
  if (variable.leaf) trace.replayable = false;
  return variable.tensor;
}

}  // namespace

int scoria_trace_begin(scoria_call* call, const scoria_handle* inputs, int64_t count, int32_t keep_layouts,
                       scoria_tensor* stand_ins) {
  return guarded(call, [&] {
    const Session outside(*call);
    std::vector<Variable> given;
    for (int64_t i = 0; i < count; ++i) given.push_back(outside.variable(inputs[i]));
    call->trace = Handles::all().add(std::make_shared<Trace>(engineOf(*call)));
    const Session inside(*call);
    for (int64_t i = 0; i < count; ++i) stand_ins[i] = standInFor(inside, given[i], keep_layouts != 0);
  });
}

int scoria_trace_finish(scoria_call* call, const scoria_handle* results, int64_t count, scoria_handle* plan,
                        int32_t* traits) {
  return guarded(call, [&] {
    Session session(*call);
    Trace& trace = *session.trace();
    Tensors made;
    for (const scoria_handle handle : std::span(results, count)) made.push_back(resultOf(session, handle));
    GraphPattern graph(trace, made);
    *traits = trace.reliesOnLayouts() ? SCORIA_TRACE_NEEDS_LAYOUTS : 0;
    if (!trace.replayable) *traits |= SCORIA_TRACE_NEEDS_CALLS;
    else
      *plan = Handles::all().add(
          std::shared_ptr<Plan>(std::make_shared<RecordedPlan>(trace, std::move(made), std::move(graph))));
  });
}

// A traced storage has a number, but needs no engine.
uint64_t scoria_last_storage() { return Storage(nullptr, 0, UINT64_MAX).id; }

int scoria_plan_run(scoria_call* call, scoria_handle handle, const scoria_handle* inputs, int64_t input_count,
                    uint64_t round, const int32_t* cancel, scoria_tensor* results, int64_t result_count,
                    int32_t* accepted) {
  return guarded(call, [&] {
    Session session(*call);
    const auto plan = std::static_pointer_cast<RecordedPlan>(Handles::all().shared<Plan>(handle, "the plan"));
    Arguments arguments = argumentsOf(session, *plan, {inputs, inputs + input_count});
    *accepted = static_cast<int32_t>(plan->accepts(arguments.tensors));
    if (*accepted == 0) return;
    drive(*call, session, std::make_unique<PlanTask>(plan, std::move(arguments), round, cancel),
          {results, results + result_count}, Cancel(cancel));
  });
}

int scoria_plan_take_arena(scoria_call* call, scoria_handle plan, scoria_handle other) {
  return guarded(call, [&] {
    Handles::all().shared<Plan>(plan, "the plan")->takeArenaOf(*Handles::all().shared<Plan>(other, "the plan"));
  });
}

int scoria_plan_describe(scoria_call* call, scoria_handle plan, char** out) {
  return guarded(call, [&] { *out = copyOut(Handles::all().shared<Plan>(plan, "the plan")->describe()); });
}
