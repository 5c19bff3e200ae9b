#include "autograd/graph_pattern.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "autograd/host_gradient.h"

namespace scoria {

class GraphPattern::Builder {
 public:
  Builder(GraphPattern& pattern, Trace& trace) : pattern_(pattern), trace_(trace) {
    for (size_t i = 0; i < trace.inputNodes.size(); ++i) edges_[trace.inputNodes[i].get()] = {Place::Input, i};
  }

  void build(Tensors& results) {
    firstSaved_ = results.size();
    detachSpent(results);
    for (const auto& [sequence, node] : nodesBehind(results)) {
      pattern_.entries_.push_back(entryOf(*node));
      edges_[node.get()] = {Place::Made, pattern_.entries_.size() - 1};
    }
    for (Tensor result : results) {
      result.storage = nullptr;
      pattern_.results_.push_back(valueOf(result, 0));
    }
    results.insert(results.end(), saved_.begin(), saved_.end());
  }

 private:
  // Those that the trace made, by sequence number.
  std::map<uint64_t, std::shared_ptr<Node>> nodesBehind(const Tensors& results) const {
    std::map<uint64_t, std::shared_ptr<Node>> nodes;
    std::vector<std::shared_ptr<Node>> pending;
    for (const Tensor& result : results) pending.push_back(result.edge.node);
    while (!pending.empty()) {
      const std::shared_ptr<Node> node = std::move(pending.back());
      pending.pop_back();
      if (!node || node->trace != trace_.id() || edges_.contains(node.get())) continue;
      const auto record = node->record();
      if (!nodes.emplace(node->sequence, node).second || !record) continue;
      for (const Tensor& input : record->inputs) pending.push_back(input.edge.node);
    }
    return nodes;
  }

  // No gradient can pass a graph that the function's own Backward has freed. Without it, a step's loss or state is a
  // plain value, which the caller may accumulate in place or give to the next step.
  void detachSpent(Tensors& results) const {
    std::unordered_set<const Node*> spent;
    const auto isSpent = [&](const Tensor& tensor) { return spent.contains(tensor.edge.node.get()); };
    for (const auto& [sequence, node] : nodesBehind(results)) {
      const auto record = node->record();
      if (record ? std::ranges::any_of(record->inputs, isSpent) : node->kind == Node::Kind::Op)
        spent.insert(node.get());
    }
    for (Tensor& result : results) {
      if (isSpent(result)) result.edge = {};
    }
  }

  Entry entryOf(const Node& node) {
    Entry entry{node.kind, node.origin, node.outline};
    const auto record = node.record();
    if (!record) return entry;
    // The caller's gradient function may hold traced tensors of its own.
    if (record->host && !record->host->portable) trace_.replayable = false;
    entry.host = record->host;
    entry.op = &record->op;
    entry.attributes = record->attributes;
    entry.outputCount = record->outputCount;
    for (size_t i = 0; i < record->inputs.size(); ++i)
      entry.values.push_back(valueOf(record->inputs[i], record->versions[i]));
    if (record->output) entry.values.push_back(valueOf(record->output, record->versions.back()));
    else entry.values.emplace_back();
    return entry;
  }

  Value valueOf(const Tensor& tensor, uint64_t version) {
    Value value{tensor};
    if (const auto found = edges_.find(tensor.edge.node.get()); tensor.edge && found != edges_.end()) {
      value.edge = found->second;
      value.tensor.edge.node = nullptr;
      if (value.edge.kind == Place::Input) pattern_.reached_[value.edge.index] = true;
    }
    if (tensor) value.storage = placeOf(tensor.storage, version);
    if (value.storage.kind != Place::Own) value.tensor.storage = nullptr;
    return value;
  }

  Place placeOf(const std::shared_ptr<Storage>& storage, uint64_t version) {
    if (versionOf(*storage) != version) return {Place::Overwritten};
    if (storage->trace != trace_.id()) return {};
    if (const int64_t input = trace_.inputOf(*storage); input >= 0) return {Place::Input, static_cast<size_t>(input)};
    const auto [entry, added] = savedAt_.try_emplace(storage.get(), firstSaved_ + saved_.size());
    if (added) saved_.push_back(wholeOf(storage, storage->bytes));
    return {Place::Made, entry->second};
  }

  GraphPattern& pattern_;
  Trace& trace_;
  std::unordered_map<const Node*, Place> edges_;
  std::unordered_map<const Storage*, size_t> savedAt_;
  Tensors saved_;
  size_t firstSaved_ = 0;
};

class GraphPattern::Copier {
 public:
  Copier(const Tensors& made, const std::vector<GradientEdge>& inputs, const Locate& locate)
      : made_(made), inputs_(inputs), locate_(locate) {}

  void add(const Entry& entry) {
    const auto node = entry.op != nullptr ? std::make_shared<Node>(entry.kind, recordOf(entry))
                                          : std::make_shared<Node>(entry.kind, entry.origin);
    node->outline = entry.outline;
    node->retired = entry.kind == Node::Kind::Watched;
    nodes_.push_back(node);
  }

  GradientEdge edgeOf(const Value& value) const {
    if (value.edge.kind == Place::Input) return inputs_[value.edge.index];
    if (value.edge.kind == Place::Made) return {nodes_[value.edge.index], value.tensor.edge.output};
    return value.tensor.edge;
  }

 private:
  Tensor tensorOf(const Value& value) const {
    Tensor tensor = value.storage.kind == Place::Input ? locate_(value.storage.index, value.tensor) : value.tensor;
    if (value.storage.kind == Place::Made) tensor.storage = made_[value.storage.index].storage;
    tensor.edge = edgeOf(value);
    return tensor;
  }

  std::shared_ptr<Record> recordOf(const Entry& entry) const {
    Tensors inputs, outputs(entry.outputCount);
    for (size_t i = 0; i + 1 < entry.values.size(); ++i) inputs.push_back(tensorOf(entry.values[i]));
    outputs[0] = tensorOf(entry.values.back());
    auto record = std::make_shared<Record>(*entry.op, entry.origin, inputs, entry.attributes, outputs);
    record->host = entry.host;
    for (size_t i = 0; i < entry.values.size(); ++i) {
      if (entry.values[i].storage.kind == Place::Overwritten) record->versions[i] = Record::kOverwritten;
    }
    return record;
  }

  const Tensors& made_;
  const std::vector<GradientEdge>& inputs_;
  const Locate& locate_;
  std::vector<std::shared_ptr<Node>> nodes_;
};

GraphPattern::GraphPattern(Trace& trace, Tensors& results) : reached_(trace.inputNodes.size()) {
  Builder(*this, trace).build(results);
}

void GraphPattern::attach(Tensors& results, const std::vector<GradientEdge>& inputs, const Locate& locate) const {
  Copier copier(results, inputs, locate);
  for (const Entry& entry : entries_) copier.add(entry);
  results.resize(results_.size());
  for (size_t i = 0; i < results.size(); ++i) results[i].edge = copier.edgeOf(results_[i]);
}

}  // namespace scoria
