#include "autograd/walk.h"

#include <map>

#include "ops/compose.h"

namespace scoria {
namespace {

struct Visit {
  std::shared_ptr<Node> node;
  std::shared_ptr<const Record> record;
  bool target = false;
  bool needed = false;  // a target lies at or behind it
  Tensors gradients;    // of its outputs
};

// By sequence number.
using Graph = std::map<uint64_t, Visit>;

class NodeBackward : public Backward {
 public:
  NodeBackward(Context& where, const Visit& visit, const Graph& graph)
      : Backward(where, visit.record->op, visit.record->attributes, visit.gradients),
        visit_(visit),
        record_(*visit.record),
        graph_(graph) {}

  size_t inputCount() const override { return record_.inputs.size(); }
  bool wants(size_t i) const override {
    const GradientEdge& edge = record_.inputs.at(i).edge;
    return edge && graph_.at(edge.node->sequence).needed;
  }
  const Tensor& outline(size_t i) const override { return record_.inputs.at(i); }
  Tensor input(size_t i) const override { return saved(record_.inputs.at(i), record_.versions[i]); }
  Tensor output() const override {
    Tensor result = saved(record_.output, record_.versions.back());
    result.edge = {visit_.node};
    return result;
  }

 private:
  const Tensor& saved(const Tensor& tensor, uint64_t version) const {
    require(static_cast<bool>(tensor), Status::Internal, op.name, " did not save a value that its gradient needs");
    context.checkUsable(tensor);
    require(tensor.storage->version == version, Status::Argument, "the gradient of ", record_.origin,
            " needs a tensor of shape ", tensor.shape(), " that has since been overwritten in place");
    return tensor;
  }

  const Visit& visit_;
  const Record& record_;
  const Graph& graph_;
};

// Every node behind the results, but for those behind a node that is no newer than `horizon`.
Graph explore(const Tensors& results, uint64_t horizon) {
  Graph graph;
  std::vector<GradientEdge> pending;
  for (const Tensor& result : results) pending.push_back(result.edge);
  while (!pending.empty()) {
    const std::shared_ptr<Node> node = std::move(pending.back().node);
    pending.pop_back();
    if (!node || graph.contains(node->sequence)) continue;
    const Visit& visit = graph[node->sequence] = {node, node->record()};
    if (node->sequence <= horizon) continue;
    require(visit.record || node->kind != Node::Kind::Op, Status::Argument, "the graph behind ", node->origin,
            " was freed by an earlier Backward");
    if (!visit.record) continue;
    for (const Tensor& input : visit.record->inputs) pending.push_back(input.edge);
  }
  return graph;
}

// A fused gradient cannot be differentiated again, so a recorded walk goes through the op's composite form.
Tensors throughComposite(Recorder& recorder, NodeBackward& backward) {
  Tensors inputs, watched;
  for (size_t i = 0; i < backward.inputCount(); ++i) {
    inputs.push_back(backward.wants(i) ? watched.emplace_back(watch(backward.input(i))) : backward.input(i));
  }
  Call call(recorder, backward.op, inputs, backward.attributes);
  bool recorded = false;
  const Tensors pulled = pullBack(recorder, backward.op.composite(call), backward.gradients, watched, recorded);
  Tensors gradients(inputs.size());
  for (size_t i = 0, next = 0; i < inputs.size(); ++i) {
    if (backward.wants(i)) gradients[i] = pulled[next++];
  }
  return gradients;
}

void deliver(Context& context, Graph& graph, const GradientEdge& edge, const Tensor& gradient) {
  if (!edge || !gradient) return;
  Visit& visit = graph.at(edge.node->sequence);
  if (!visit.needed) return;
  visit.gradients.resize(visit.record ? visit.record->outputCount : 1);
  Tensor& total = visit.gradients.at(edge.output);
  total = total ? context.call(ops::kAdd, {total, gradient}) : gradient;
}

// Leaves each target's gradient in its visit.
void walk(Recorder& recorder, Graph& graph, const Tensors& results, const Tensors& weights) {
  for (auto& [sequence, visit] : graph) {
    visit.needed = visit.target || (visit.record && std::ranges::any_of(visit.record->inputs, [&](const Tensor& input) {
                                      const auto found =
                                          input.edge ? graph.find(input.edge.node->sequence) : graph.end();
                                      return found != graph.end() && found->second.needed;
                                    }));
  }
  for (size_t i = 0; i < results.size(); ++i) deliver(recorder, graph, results[i].edge, weights[i]);

  for (auto entry = graph.rbegin(); entry != graph.rend(); ++entry) {
    Visit& visit = entry->second;
    if (visit.target || visit.gradients.empty()) continue;
    const Record& record = *visit.record;
    recorder.speakFor(record.origin);
    const Override going(recorder.backward, true);
    NodeBackward backward(recorder, visit, graph);
    const Tensors gradients = recorder.recording && record.op.composite != nullptr
                                  ? throughComposite(recorder, backward)
                                  : record.op.gradient(backward);
    visit.gradients.clear();
    for (size_t i = 0; i < gradients.size(); ++i) deliver(recorder, graph, record.inputs[i].edge, gradients[i]);
  }
}

// Whether a gradient could later be asked for with respect to something at or behind this visit.
bool leadsElsewhere(const Visit& visit, uint64_t horizon) {
  if (visit.node->kind == Node::Kind::Op) return visit.node->sequence <= horizon;
  if (visit.node->kind != Node::Kind::Watched) return true;
  return (!visit.target && !visit.node->retired) || (visit.node->sequence <= horizon && visit.record->inputs[0].edge);
}

}  // namespace

Tensors pullBack(Recorder& recorder, const Tensors& results, const Tensors& weights, const Tensors& watched,
                 bool& recorded) {
  uint64_t horizon = 0;
  for (const Tensor& tensor : watched) horizon = std::max(horizon, tensor.edge.node->sequence);
  Graph graph = explore(results, horizon);
  for (const Tensor& tensor : watched) {
    const auto found = graph.find(tensor.edge.node->sequence);
    if (found != graph.end()) found->second.target = true;
  }
  recorded = recorder.recording &&
             (std::ranges::any_of(graph, [&](const auto& entry) { return leadsElsewhere(entry.second, horizon); }) ||
              std::ranges::any_of(weights, [](const Tensor& weight) { return static_cast<bool>(weight.edge); }));
  const Override mode(recorder.recording, recorded);
  walk(recorder, graph, results, weights);

  Tensors gradients;
  for (const Tensor& tensor : watched) {
    const auto found = graph.find(tensor.edge.node->sequence);
    const bool reached = found != graph.end() && !found->second.gradients.empty();
    gradients.push_back(reached ? found->second.gradients[0] : ops::uniform(recorder, tensor.dtype, tensor.shape(), 0));
    tensor.edge.node->retired = true;
  }
  return gradients;
}

void backward(Recorder& recorder, const Tensor& loss) {
  require(loss.count() == 1, Status::Shape, "the tensor must have one element, got shape ", loss.shape());
  require(static_cast<bool>(loss.edge), Status::Argument, "the tensor does not depend on any that requires grad");
  Graph graph = explore({loss}, 0);
  for (auto& [sequence, visit] : graph) {
    require(visit.node->kind != Node::Kind::Outside, Status::Argument,
            "the graph leaves the plan through an input that is not a leaf: detach that input");
    visit.target = visit.node->kind == Node::Kind::Leaf;
  }
  const Override silent(recorder.recording, false);
  recorder.speakFor("Backward");
  walk(recorder, graph, {loss}, {recorder.full(loss.dtype, loss.shape(), 1)});

  // Nothing changes until all that can fail has been done.
  for (auto& [sequence, visit] : graph) {
    if (!visit.target) continue;
    const Tensor accumulator = visit.node->needAccumulator(recorder);
    // A plan gives an input an accumulator only if a kernel touches it.
    if (visit.gradients.empty() && visit.node->trace != 0)
      visit.gradients = {ops::uniform(recorder, accumulator.dtype, accumulator.shape(), 0)};
  }
  for (auto entry = graph.rbegin(); entry != graph.rend(); ++entry) {
    Visit& visit = entry->second;
    if (visit.target && !visit.gradients.empty()) visit.node->accumulate(recorder, visit.gradients[0]);
    if (visit.node->kind == Node::Kind::Op) visit.node->free();
    visit = {};
  }
}

}  // namespace scoria
