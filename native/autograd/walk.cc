#include "autograd/walk.h"

#include "autograd/host_gradient.h"
#include "ops/compose.h"
#include "runtime/trace.h"

namespace scoria {
namespace {

using Graph = Walk::Graph;
using Visit = Walk::Visit;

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
    require(tensor ? versionOf(*tensor.storage) == version : version != Record::kOverwritten, Status::Argument,
            "the gradient of ", record_.origin, " needs a tensor of shape ", tensor.shape(),
            " that has since been overwritten in place");
    require(static_cast<bool>(tensor), Status::Internal, op.name, " did not save a value that its gradient needs");
    context.checkUsable(tensor);
    return tensor;
  }

  const Visit& visit_;
  const Record& record_;
  const Graph& graph_;
};

uint64_t sequenceOf(const Tensor& watched) {
  require(static_cast<bool>(watched.edge), Status::Argument, "an argument was detached");
  return watched.edge.node->sequence;
}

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
  Walk walk = Walk::toWatched(recorder, backward.op.composite(call), backward.gradients, watched);
  require(!walk.advance(recorder), Status::Internal, "a composite op has a host step");
  const Tensors pulled = walk.finish(recorder);
  Tensors gradients(inputs.size());
  for (size_t i = 0, next = 0; i < inputs.size(); ++i) {
    if (backward.wants(i)) gradients[i] = pulled[next++];
  }
  return gradients;
}

Walk::Question questionOf(const NodeBackward& backward, const HostGradient& host) {
  Walk::Question question{host.number, backward.gradients, {}, {}};
  for (size_t i = 0; i < backward.inputCount(); ++i) {
    if (i < host.inputCount) question.wanted.push_back(backward.wants(i));
    else question.saved.push_back(backward.input(i));
  }
  return question;
}

// Whether a gradient could later be asked for with respect to something at or behind this visit.
bool leadsElsewhere(const Visit& visit, uint64_t horizon) {
  if (visit.node->kind == Node::Kind::Op) return visit.node->sequence <= horizon;
  if (visit.node->kind != Node::Kind::Watched) return true;
  return (!visit.target && !visit.node->retired) || (visit.node->sequence <= horizon && visit.record->inputs[0].edge);
}

bool liesOutside(const Node& node, const Trace* trace) {
  return trace != nullptr && node.kind != Node::Kind::Leaf &&
         (node.kind == Node::Kind::Outside || node.trace != trace->id());
}

}  // namespace

Walk::Walk(Goal goal, Graph graph, Tensors watched)
    : goal_(goal), graph_(std::move(graph)), watched_(std::move(watched)) {
  for (const Tensor& tensor : watched_) {
    const auto found = graph_.find(sequenceOf(tensor));
    if (found != graph_.end()) found->second.target = true;
  }
}

Walk Walk::toWatched(Recorder& recorder, const Tensors& results, const Tensors& weights, const Tensors& watched) {
  uint64_t horizon = 0;
  for (const Tensor& tensor : watched) horizon = std::max(horizon, sequenceOf(tensor));
  Walk walk(Goal::Watched, explore(results, horizon), watched);
  walk.recorded_ =
      recorder.recording &&
      (std::ranges::any_of(walk.graph_, [&](const auto& entry) { return leadsElsewhere(entry.second, horizon); }) ||
       std::ranges::any_of(weights, [](const Tensor& weight) { return static_cast<bool>(weight.edge); }));
  walk.start(recorder, results, weights);
  return walk;
}

Walk Walk::inner(Recorder& recorder, const Tensors& results, const Tensors& weights, const Tensors& watched) {
  Walk walk(Goal::Inner, explore(results, 0), watched);
  require(std::ranges::none_of(walk.graph_, [](const auto& entry) { return leadsElsewhere(entry.second, 0); }),
          Status::Argument, "the function closes over an array that requires grad: make it an argument");
  walk.recorded_ = recorder.recording;
  walk.start(recorder, results, weights);
  return walk;
}

Walk Walk::toLeaves(Recorder& recorder, const Tensor& loss) {
  require(loss.count() == 1, Status::Shape, "the tensor must have one element, got shape ", loss.shape());
  require(static_cast<bool>(loss.edge), Status::Argument, "the tensor does not depend on any that requires grad");
  Walk walk(Goal::Leaves, explore({loss}, 0), {});
  for (auto& [sequence, visit] : walk.graph_) {
    // The graph that a run would have to go on into is another each time.
    if (liesOutside(*visit.node, recorder.trace())) recorder.trace()->replayable = false;
    visit.target = visit.node->kind == Node::Kind::Leaf;
  }
  recorder.speakFor("Backward");
  walk.start(recorder, {loss}, {recorder.full(loss.dtype, loss.shape(), 1)});
  return walk;
}

void Walk::start(Recorder& recorder, const Tensors& results, const Tensors& weights) {
  const auto isNeeded = [&](const Tensor& input) {
    const auto found = input.edge ? graph_.find(input.edge.node->sequence) : graph_.end();
    return found != graph_.end() && found->second.needed;
  };
  for (auto& [sequence, visit] : graph_) {
    visit.needed = visit.target || (visit.record && std::ranges::any_of(visit.record->inputs, isNeeded));
  }
  const Override mode(recorder.recording, recorded_);
  for (size_t i = 0; i < results.size(); ++i) deliver(recorder, results[i].edge, weights[i]);
}

void Walk::deliver(Context& context, const GradientEdge& edge, const Tensor& gradient) {
  if (!edge || !gradient) return;
  Visit& visit = graph_.at(edge.node->sequence);
  if (!visit.needed) return;
  visit.gradients.resize(visit.record ? visit.record->outputCount : 1);
  Tensor& total = visit.gradients.at(edge.output);
  total = total ? context.call(ops::kAdd, {total, gradient}) : gradient;
}

void Walk::passOn(Recorder& recorder, Visit& visit, const Tensors& gradients) {
  visit.gradients.clear();
  for (size_t i = 0; i < gradients.size(); ++i) deliver(recorder, visit.record->inputs.at(i).edge, gradients[i]);
}

// Leaves each target's gradient in its visit.
std::optional<Walk::Question> Walk::advance(Recorder& recorder) {
  const Override mode(recorder.recording, recorded_);
  const Override going(recorder.backward, true);
  for (auto entry = std::make_reverse_iterator(graph_.lower_bound(position_)); entry != graph_.rend(); ++entry) {
    position_ = entry->first;
    Visit& visit = entry->second;
    settlePieces(recorder, visit);
    if (visit.target || visit.gradients.empty()) continue;
    const Record& record = *visit.record;
    recorder.speakFor(record.origin);
    NodeBackward backward(recorder, visit, graph_);
    if (record.host) return questionOf(backward, *record.host);
    if (passOnPieces(recorder, visit, backward)) {
      visit.gradients.clear();
      continue;
    }
    passOn(recorder, visit,
           recorded_ && record.op.composite != nullptr ? throughComposite(recorder, backward)
                                                       : record.op.gradient(backward));
  }
  return std::nullopt;
}

void Walk::answer(Recorder& recorder, const Tensors& gradients) {
  Visit& visit = graph_.at(position_);
  for (size_t i = 0; i < gradients.size(); ++i) {
    const Tensor& input = visit.record->inputs.at(i);
    const Tensor& gradient = gradients[i];
    require(!gradient || !input.edge || (gradient.dtype == input.dtype && gradient.shape() == input.shape()),
            Status::Shape, "input ", i, " is ", input.dtype, " ", input.shape(), ", but its gradient is ",
            gradient.dtype, " ", gradient.shape());
  }
  const Override mode(recorder.recording, recorded_);
  const Override going(recorder.backward, true);
  recorder.speakFor(visit.record->origin);
  passOn(recorder, visit, gradients);
}

Tensors Walk::finish(Recorder& recorder) {
  const Override mode(recorder.recording, recorded_);
  if (goal_ == Goal::Leaves) accumulate(recorder);
  Tensors gradients;
  for (const Tensor& tensor : watched_) {
    const auto found = graph_.find(sequenceOf(tensor));
    const bool reached = found != graph_.end() && !found->second.gradients.empty();
    gradients.push_back(reached ? found->second.gradients[0] : ops::uniform(recorder, tensor.dtype, tensor.shape(), 0));
    if (goal_ == Goal::Watched) tensor.edge.node->retired = true;
  }
  return gradients;
}

void Walk::accumulate(Recorder& recorder) {
  // Nothing changes until all that can fail has been done.
  for (auto& [sequence, visit] : graph_) {
    if (!visit.target) continue;
    const Tensor accumulator = visit.node->reserveAccumulator(recorder);
    recorder.checkUsable(accumulator);
    for (Tensor& gradient : visit.gradients) {
      if (gradient.operand().overlaps(accumulator.operand())) gradient = recorder.clone(gradient);
    }
  }
  for (auto entry = graph_.rbegin(); entry != graph_.rend(); ++entry) {
    Visit& visit = entry->second;
    if (visit.target && !visit.gradients.empty()) visit.node->accumulate(recorder, visit.gradients[0]);
    if (visit.target) visit.node->revealAccumulator();
    if (visit.node->kind == Node::Kind::Op && !liesOutside(*visit.node, recorder.trace())) visit.node->free();
    visit = {};
  }
}

}  // namespace scoria
