#include "ops/windows.h"

#include "ops/compose.h"

namespace scoria::ops {
namespace {

Layout readWindow(AttributeReader& reader) { return {reader.dims(), reader.dims(), reader.integer()}; }

void addWindow(Attributes& attributes, const Layout& window) {
  attributes.add(window.shape);
  attributes.add(window.strides);
  attributes.add(window.offset);
}

// Attributes: the shape, whether the first input is the base, and a window for each other input.
Tensors runAssemble(Call& c) {
  const Dims shape = c.dims();
  const bool hasBase = c.flag();
  const Tensor result = hasBase ? c.context.clone(c[0]) : c.context.full(c[0].dtype, shape, 0);
  for (size_t i = hasBase ? 1 : 0; i < c.inputs.size(); ++i) {
    const Operand place = result.viewed(readWindow(c)).operand();
    Sweep sweep{c[i].shape()};
    const Expr part = sweep.load(c[i].operand());
    sweep.store(place, i == 0 ? part : sweep.load(place) + part);
    c.context.launch(std::move(sweep));
  }
  return {result};
}

Tensors assembleGradient(Backward& b) {
  const Tensor g = contiguous(b.context, b.gradient());
  b.dims();
  Tensors gradients;
  if (b.flag()) gradients.push_back(g);
  while (gradients.size() < b.inputCount()) {
    Attributes window;
    addWindow(window, readWindow(b));
    gradients.push_back(b.context.invoke(kWindow, {g}, window)[0]);
  }
  return gradients;
}

constinit const Op kAssemble{"Assemble", Op::Primitive, runAssemble, assembleGradient};

}  // namespace

// The input is dense.
constinit const Op kWindow{"Window", Op::Primitive, [](Call& c) -> Tensors {
                             Layout window = readWindow(c);
                             window.offset += c[0].layout.offset;
                             return {c[0].viewed(window)};
                           }};

Tensor assemble(Context& c, const Dims& shape, const Tensor& base, const Tensors& parts,
                const std::vector<Layout>& windows) {
  Attributes attributes = Attributes::of(shape, static_cast<bool>(base));
  for (const Layout& window : windows) addWindow(attributes, window);
  Tensors inputs = parts;
  if (base) inputs.insert(inputs.begin(), base);
  return c.invoke(kAssemble, inputs, attributes)[0];
}

}  // namespace scoria::ops
