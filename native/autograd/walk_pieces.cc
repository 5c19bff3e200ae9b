// The part of the walk that takes the gradient of a slice or a gather straight to the tensor behind any views.
#include "autograd/walk.h"
#include "ops/compose.h"
#include "ops/windows.h"

namespace scoria {
namespace {

// A dynamic slice that is at least this share of its tensor is cheaper to pad than to scatter.
constexpr int64_t kSparseShare = 8;

bool slices(const Op& op) {
  return &op == &ops::kStridedSlice || &op == &ops::kElement || &op == &ops::kSplit || &op == &ops::kWindow;
}
bool reshapes(const Op& op) { return &op == &ops::kReshape || &op == &ops::kView; }

bool isView(const Walk::Visit& visit) {
  if (!visit.record) return false;
  const Op& op = visit.record->op;
  return slices(op) || reshapes(op) || &op == &ops::kPermute;
}

Walk::Window wholeOf(const Tensor& tensor) { return {tensor.edge, tensor.shape(), Layout::dense(tensor.shape())}; }

// The windows of a view's outputs, given that of its input.
std::vector<Walk::Window> windowsOf(Context& context, const Record& record, Walk::Window base) {
  if (reshapes(record.op)) {
    const Dims shape = AttributeReader(record.attributes).dims();
    if (!base.layout.reshaped(shape)) base = wholeOf(record.inputs[0]);
    return {{base.root, base.rootShape, base.layout.reshaped(shape).value_or(Layout{})}};
  }
  if (&record.op == &ops::kWindow) base = wholeOf(record.inputs[0]);
  const Tensors outline{{nullptr, record.inputs[0].dtype, base.layout}};
  Call call(context, record.op, outline, record.attributes);
  std::vector<Walk::Window> windows;
  for (const Tensor& view : record.op.run(call)) windows.push_back({base.root, base.rootShape, view.layout});
  return windows;
}

}  // namespace

Walk::Window Walk::windowOf(Context& context, const Tensor& tensor) {
  const auto visitOf = [&](const Tensor& made) { return &graph_.at(made.edge.node->sequence); };
  const auto known = [&](const Tensor& made) {
    const std::vector<Window>& windows = visitOf(made)->windows;
    return windows.empty() ? wholeOf(made) : windows.at(made.edge.output);
  };
  std::vector<Visit*> views;
  for (Visit* visit = visitOf(tensor); isView(*visit) && visit->windows.empty();
       visit = visitOf(visit->record->inputs[0])) {
    views.push_back(visit);
  }
  for (; !views.empty(); views.pop_back()) {
    const Record& record = *views.back()->record;
    views.back()->windows = windowsOf(context, record, known(record.inputs[0]));
  }
  return known(tensor);
}

void Walk::deliverPiece(Context& context, const Window& window, Piece piece) {
  Visit& root = graph_.at(window.root.node->sequence);
  root.gradients.resize(root.record ? root.record->outputCount : 1);
  root.piecesOrigin = context.label;
  piece.window = window.layout;
  Pieces& pieces = root.pieces.try_emplace(window.root.output, window.rootShape).first->second;
  pieces.add(context, std::move(piece), root.gradients.at(window.root.output));
}

bool Walk::passOnPieces(Context& context, Visit& visit, Backward& backward) {
  const Record& record = *visit.record;
  const Tensors& gradients = visit.gradients;
  const Tensor& source = record.inputs.at(0);
  if (slices(record.op)) {
    const bool splits = &record.op == &ops::kSplit;
    if (splits && std::ranges::all_of(gradients, &Tensor::operator bool)) return false;
    const std::vector<Window> windows = windowsOf(context, record, windowOf(context, source));
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (gradients[i] && (splits || gradients[i].count() > 0))
        deliverPiece(context, windows[i], {.values = gradients[i]});
    }
    return true;
  }
  if (!backward.wants(0)) return false;
  const Tensor& g = gradients[0];
  if (&record.op == &ops::kTake) {
    const int axis = AttributeReader(record.attributes).axis(g.rank());
    if (g.shape().with(axis, source.size(axis)) != source.shape()) return false;
    deliverPiece(context, windowOf(context, source), {.values = g, .indices = backward.input(1), .axis = axis});
    return true;
  }
  if (&record.op != &ops::kDynamicSlice || g.count() * kSparseShare >= source.count()) return false;
  const Tensor positions = ops::positionsOfSlice(context, source.shape(), backward.input(1), g.shape());
  deliverPiece(
      context, windowOf(context, source),
      {.values = ops::reshape(context, g, {g.count()}), .indices = positions.viewed(Layout::dense({g.count()}))});
  return true;
}

void Walk::settlePieces(Recorder& recorder, Visit& visit) {
  if (visit.pieces.empty()) return;
  recorder.speakFor(visit.piecesOrigin);
  for (auto& [output, pieces] : visit.pieces) pieces.settle(recorder, visit.gradients[output]);
  visit.pieces.clear();
}

}  // namespace scoria
