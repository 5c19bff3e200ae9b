// The backward walk.
#pragma once

#include <map>

#include "autograd/pieces.h"
#include "autograd/recorder.h"

namespace scoria {

// One pass over a graph, from results to targets. It stops at each node whose gradient the caller computes.
class Walk {
 public:
  // Where a view lies among the row-major positions of the tensor behind it.
  struct Window {
    GradientEdge root;
    Dims rootShape;
    Layout layout;
  };
  struct Visit {
    std::shared_ptr<Node> node;
    std::shared_ptr<const Record> record;
    bool target = false;
    bool needed = false;           // a target lies at or behind it
    Tensors gradients;             // of its outputs
    std::map<int, Pieces> pieces;  // what is still to be added to those
    const char* piecesOrigin = "";
    std::vector<Window> windows;  // of a view's outputs, once they are known
  };
  // By sequence number.
  using Graph = std::map<uint64_t, Visit>;

  // What the caller needs to compute a node's gradient.
  struct Question {
    uint64_t function;
    Tensors gradients;  // of the outputs; an absent one is zero
    Tensors saved;
    std::vector<bool> wanted;
  };

  // Gives the gradients of the sum of results[i] * weights[i] with respect to the watched tensors, and retires those.
  // It touches no accumulator. It is itself recorded if the results depend on anything else that requires a gradient.
  static Walk toWatched(Recorder& recorder, const Tensors& results, const Tensors& weights, const Tensors& watched);
  // The same for a graph that stands behind a node of another, and may be walked again. Nothing is retired, the
  // recorder says whether the walk is recorded, and nothing else may require a gradient.
  static Walk inner(Recorder& recorder, const Tensors& results, const Tensors& weights, const Tensors& watched);
  // Adds the gradient of a one-element tensor into the leaves' accumulators, and frees its graph.
  static Walk toLeaves(Recorder& recorder, const Tensor& loss);

  bool isRecorded() const { return recorded_; }
  // Returns nothing at the end of the graph. A question must be answered before the walk goes on.
  std::optional<Question> advance(Recorder& recorder);
  // Takes a gradient for each input of the node in question.
  void answer(Recorder& recorder, const Tensors& gradients);
  Tensors finish(Recorder& recorder);

 private:
  enum class Goal : uint8_t { Watched, Inner, Leaves };

  Walk(Goal goal, Graph graph, Tensors watched);
  void start(Recorder& recorder, const Tensors& results, const Tensors& weights);
  void deliver(Context& context, const GradientEdge& edge, const Tensor& gradient);
  void passOn(Recorder& recorder, Visit& visit, const Tensors& gradients);
  void accumulate(Recorder& recorder);

  Window windowOf(Context& context, const Tensor& tensor);
  void deliverPiece(Context& context, const Window& window, Piece piece);
  // False if the op's own gradient must serve.
  bool passOnPieces(Context& context, Visit& visit, Backward& backward);
  static void settlePieces(Recorder& recorder, Visit& visit);

  Goal goal_;
  Graph graph_;
  Tensors watched_;
  bool recorded_ = false;
  uint64_t position_ = UINT64_MAX;  // the sequence number of the last node that was reached
};

}  // namespace scoria
