// Whether a gradient has reached a leaf, which optimisers ask.
#include "capi/call.h"
#include "runtime/trace.h"

using namespace scoria;
using namespace scoria::capi;

int scoria_gradient_reached(scoria_call* call, scoria_handle handle, int32_t* reached, int32_t* settled) {
  return guarded(call, [&] {
    const Session session(*call);
    const Variable variable = session.variable(handle);
    *reached = *settled = 0;
    if (!variable.leaf) return;
    Trace* trace = session.trace();
    const Tensor gradient =
        trace != nullptr ? variable.leaf->reserveAccumulator(session) : variable.leaf->reservedAccumulator();
    const std::optional<bool> blank = trace != nullptr ? trace->leftBlank(*gradient.storage) : std::nullopt;
    *settled = static_cast<int32_t>(blank.has_value());
    // Nothing ever writes an empty accumulator, yet its parameter must count the same steps as its other shares.
    *reached = static_cast<int32_t>(gradient && variable.leaf->accumulator() &&
                                    (gradient.count() == 0 || !blank.value_or(gradient.storage->blank)));
    // The gradient may have gone to an input that stands for this leaf.
    if (trace != nullptr && !blank) trace->keepFromInputs(*gradient.storage);
  });
}
