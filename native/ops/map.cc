// Any pointwise program as an op. Its gradient is another one, so it has derivatives of every order.
#include "ops/compose.h"

namespace scoria::ops {
namespace {

// Loads name inputs, and stores name the results, numbered on from the inputs.
Tensors runMap(Call& c) {
  Sweep sweep{c[0].shape(), *c.attributes.program};
  for (const Tensor& input : c.inputs) sweep.shape = broadcastShapes(sweep.shape, input.shape());
  for (const Tensor& input : c.inputs)
    sweep.operands.push_back(input.viewed(input.layout.broadcast(sweep.shape)).operand());
  Tensors results;
  for (const Instruction& instruction : sweep.program.code) {
    if (instruction.code != Code::Store) continue;
    sweep.operands.push_back(
        results.emplace_back(c.context.empty(instruction.type, sweep.shape)).operand(Access::Write));
  }
  c.context.launch(std::move(sweep));
  return results;
}

// Runs a program whose loads and stores are numbered freely. Returns the results in the order of the stores.
Tensors runRenumbered(Context& c, Program program, const std::function<Tensor(size_t)>& tensorFor) {
  program.simplify();
  Tensors inputs;
  for (const Code code : {Code::Load, Code::Store}) {
    auto slot = static_cast<int16_t>(inputs.size());
    for (Instruction& instruction : program.code) {
      if (instruction.code != code) continue;
      if (code == Code::Load) inputs.push_back(tensorFor(instruction.slot));
      instruction.slot = slot++;
    }
  }
  return c.invoke(kMap, inputs, Attributes::of(program));
}

}  // namespace

constinit const Op kMap{"Map", Op::Primitive, runMap, [](Backward& b) { return pullBack(b, *b.attributes.program); },
                        kSavesInputs};

Tensors pullBack(Context& c, const Program& forward, const Tensors& gradients, const Tensors& outlines,
                 const std::vector<bool>& wanted, const std::function<Tensor(size_t)>& input) {
  const size_t inputs = outlines.size();
  Program program = forward;
  std::vector<Expr> adjoints(forward.code.size());
  for (size_t i = 0; i < forward.code.size(); ++i) {
    const Instruction& store = forward.code[i];
    if (store.code != Code::Store) continue;
    program.code[i] = {};
    const Tensor& gradient = gradients[store.slot - inputs];
    if (!gradient) continue;
    const Expr weight = emit(program, {.code = Code::Load, .type = gradient.dtype, .slot = store.slot});
    Expr& adjoint = adjoints[store.args[0]];
    adjoint = adjoint ? adjoint + weight : weight;
  }
  differentiate(program, adjoints);

  Tensors results(inputs);
  std::vector<size_t> stored;
  for (size_t i = 0; i < forward.code.size(); ++i) {
    const auto slot = static_cast<size_t>(forward.code[i].slot);
    if (forward.code[i].code != Code::Load || !wanted[slot] || !adjoints[i]) continue;
    const Instruction value = program.code[adjoints[i].id];
    if (value.code == Code::Load && value.type == outlines[slot].dtype) {
      results[slot] = gradients[value.slot - inputs];
      continue;
    }
    emit(program, {.code = Code::Store, .type = outlines[slot].dtype, .slot = forward.code[i].slot}, adjoints[i]);
    stored.push_back(slot);
  }
  if (!stored.empty()) {
    const Tensors computed = runRenumbered(
        c, std::move(program), [&](size_t slot) { return slot < inputs ? input(slot) : gradients[slot - inputs]; });
    for (size_t i = 0; i < stored.size(); ++i) results[stored[i]] = computed[i];
  }
  for (size_t i = 0; i < inputs; ++i) {
    if (results[i]) results[i] = sumTo(c, results[i], outlines[i].shape());
  }
  return results;
}

Tensors pullBack(Backward& backward, const Program& forward) {
  Tensors outlines;
  std::vector<bool> wanted;
  for (size_t i = 0; i < backward.inputCount(); ++i) {
    outlines.push_back(backward.outline(i));
    wanted.push_back(backward.wants(i));
  }
  return pullBack(backward.context, forward, backward.gradients, outlines, wanted,
                  [&](size_t i) { return backward.input(i); });
}

}  // namespace scoria::ops
