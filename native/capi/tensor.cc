#include <cstdio>

#include "capi/call.h"
#include "capi/shortcut.h"

using namespace scoria;
using namespace scoria::capi;

namespace {

uint64_t writesTo(const Tensors& tensors) {
  uint64_t writes = 0;
  for (const Tensor& tensor : tensors) writes += versionOf(*tensor.storage);
  return writes;
}

}  // namespace

int scoria_upload(scoria_call* call, int32_t dtype, const int64_t* shape, int64_t rank, const void* data, int64_t bytes,
                  scoria_tensor* result) {
  return guarded(call, [&] {
    Session session(*call);
    require(dtype >= 0 && dtype < kDTypeCount, Status::DType, "unknown dtype ", dtype);
    *result = session.issue(session.upload(static_cast<DType>(dtype), Dims(std::span(shape, rank)), data, bytes));
  });
}

int scoria_download(scoria_call* call, scoria_handle tensor, void* data, int64_t bytes) {
  return guarded(call, [&] {
    Session session(*call);
    session.download(session.tensor(tensor), data, bytes);
  });
}

int scoria_draw_seed(scoria_call* call, uint64_t seed, scoria_tensor* result) {
  return guarded(call, [&] {
    Session session(*call);
    try {
      *result = session.issue(session.seed(seed));
    } catch (...) {
      session.giveBackSeeds();
      throw;
    }
  });
}

int scoria_describe(scoria_call* call, scoria_handle handle, scoria_details* details) {
  return guarded(call, [&] {
    Handles::all().with<Variable>(handle, "a tensor", [&](const Variable& variable) {
      const Tensor& tensor = variable.tensor;
      const bool isLeaf = !tensor.edge || tensor.edge.node->kind == Node::Kind::Leaf;
      *details = {.byte_offset = tensor.operand().bytesOf(tensor.layout.offset),
                  .storage = tensor.storage->id,
                  .version = tensor.storage->version,
                  .requires_grad = static_cast<bool>(tensor.edge),
                  .is_leaf = isLeaf,
                  .is_dense = fitsDenseStandIn(tensor),
                  .accumulator = variable.leaf ? static_cast<int32_t>(variable.leaf->presence()) : 0,
                  .format = static_cast<int64_t>(tensor.format())};
      std::ranges::copy(tensor.layout.strides, details->strides);
      if (!isLeaf) std::snprintf(details->producer, sizeof details->producer, "%s", tensor.edge.node->origin);
    });
  });
}

int scoria_apply(scoria_call* call, int32_t op, const scoria_handle* inputs, int64_t input_count,
                 const int64_t* integers, int64_t integer_count, const double* reals, int64_t real_count,
                 scoria_tensor* results, int64_t result_count) {
  return guarded(call, [&] {
    if (result_count == 1 && takeShortcut(*call, ops::numbered(op), {inputs, inputs + input_count}, *results)) return;
    Session session(*call);
    const Attributes attributes{{integers, integers + integer_count}, {reals, reals + real_count}};
    const Tensors given = session.tensors(inputs, input_count);
    const uint64_t writes = writesTo(given);
    const int64_t dispatches = session.backend().dispatches;
    try {
      session.issue(session.invoke(ops::numbered(op), given, attributes), results, result_count);
    } catch (...) {
      // A call that runs out of memory is repeated, unless it has begun to write in place.
      const bool launched = session.trace() != nullptr || session.backend().dispatches != dispatches;
      call->started = static_cast<int32_t>(launched && writesTo(given) != writes);
      session.giveBackSeeds();
      throw;
    }
  });
}
