// What a handle holds beside its values: gradient state, and its place in a trace.
#include "capi/task.h"
#include "ops/compose.h"

using namespace scoria;
using namespace scoria::capi;

namespace {

void needLeaf(const Variable& variable) {
  require(isLeaf(variable), Status::Argument, "the tensor is not a leaf; Detach gives one");
}

// Changes the handle's variable. The old one is destroyed outside the table's lock.
template <class F>
void change(scoria_handle handle, const F& f) {
  const Variable old = Handles::all().with<Variable>(handle, "a tensor", [&](Variable& variable) {
    Variable before = variable;
    f(variable);
    return before;
  });
}

void addGradient(Session& session, scoria_handle handle, const Tensor& given) {
  const auto leaf = leafOf(handle);
  ops::needSameDType(leaf->outline, given);
  require(given.count() == leaf->outline.count(), Status::Shape, "the numbers of elements differ: tensor ",
          leaf->outline.shape(), ", gradient ", given.shape());
  Tensor gradient = ops::reshape(session, given.detached(), leaf->outline.shape());
  if (gradient.operand().overlaps(leaf->reserveAccumulator(session).operand())) gradient = session.clone(gradient);
  leaf->accumulate(session, gradient);
  leaf->revealAccumulator();
}

void zeroGradient(Session& session, const Variable& variable) {
  if (!variable.leaf) return;
  // Later runs of a plan may find an accumulator, even if there is none yet.
  const Tensor gradient =
      session.trace() != nullptr ? variable.leaf->reserveAccumulator(session) : variable.leaf->accumulator();
  if (!gradient) return;
  session.checkUsable(gradient);
  session.speakFor("ZeroGrad");
  session.invoke(ops::kFill, {gradient}, Attributes::of(0.0));
  session.markBlank(gradient);
}

void keep(Session& session, scoria_handle handle, const Variable& variable) {
  if (session.trace() == nullptr) return;
  session.trace()->keep(*variable.tensor.storage);
  if (variable.tensor.storage->trace != 0) return;
  change(handle, [](Variable& v) { v.trace = 0; });
  if (!variable.leaf) return;
  variable.leaf->trace = 0;
  if (const Tensor gradient = variable.leaf->reservedAccumulator()) session.trace()->keep(*gradient.storage);
}

}  // namespace

bool capi::isLeaf(const Variable& variable) {
  return !variable.tensor.edge || variable.tensor.edge.node == variable.leaf;
}

std::shared_ptr<Node> capi::leafOf(scoria_handle handle) {
  return Handles::all().with<Variable>(handle, "a tensor", [](Variable& variable) {
    needLeaf(variable);
    if (!variable.leaf) variable.leaf = newLeaf(variable.tensor, variable.trace);
    return variable.leaf;
  });
}

int scoria_tensor_do(scoria_call* call, int32_t action, scoria_handle handle, scoria_handle other,
                     scoria_tensor* result) {
  return guarded(call, [&] {
    Session session(*call);
    const Variable variable = session.variable(handle);
    switch (action) {
      case SCORIA_TRACK:
        if (!variable.tensor.edge) change(handle, [leaf = leafOf(handle)](Variable& v) { v.tensor.edge = {leaf}; });
        break;
      case SCORIA_UNTRACK:
        needLeaf(variable);
        change(handle, [](Variable& v) { v.tensor.edge = {}; });
        break;
      case SCORIA_CUT: change(handle, [](Variable& v) { v = {v.tensor.detached(), nullptr, v.trace}; }); break;
      case SCORIA_GET_GRADIENT:
        if (const Tensor gradient = variable.leaf ? variable.leaf->accumulator() : Tensor{})
          *result = session.issue(gradient);
        break;
      case SCORIA_NEED_GRADIENT: *result = session.issue(leafOf(handle)->needAccumulator(session)); break;
      case SCORIA_ZERO_GRADIENT: zeroGradient(session, variable); break;
      case SCORIA_ADD_GRADIENT: addGradient(session, handle, session.tensor(other)); break;
      case SCORIA_BACKWARD: drive(*call, session, Walk::toLeaves(session, variable.tensor)); break;
      case SCORIA_WATCH:
        ops::needFloat(variable.tensor, "argument");
        *result = session.issue(watch(session.recording ? variable.tensor : variable.tensor.detached()));
        break;
      case SCORIA_KEEP: keep(session, handle, variable); break;
      case SCORIA_MARK_WRITTEN: countWrite(variable.tensor.storage); break;
      case SCORIA_ALIAS: *result = session.issue(variable.tensor); break;
      default: fail(Status::Internal, "unknown action ", action);
    }
  });
}

int scoria_pull_back(scoria_call* call, scoria_handle handle, const scoria_handle* watched, int64_t count,
                     scoria_tensor* results) {
  return guarded(call, [&] {
    Session session(*call);
    const Tensor value = session.tensor(handle);
    ops::needFloat(value, "function's result");
    require(value.count() == 1, Status::Shape, "the function's result must have one element, got shape ",
            value.shape());
    const Tensor one = session.full(value.dtype, value.shape(), 1);
    drive(*call, session, Walk::toWatched(session, {value}, {one}, session.tensors(watched, count)),
          {results, results + count + 1}, value);
  });
}
