// An op is one record: its name, its check and lowering, and its gradient written as other ops.
#pragma once

#include "include/scoria_ops.h"
#include "ops/attributes.h"
#include "runtime/stream.h"

namespace scoria {

struct Op;
struct Formula;

// A stream that can also call ops, and record them for gradients.
class Context : public Stream {
 public:
  using Stream::Stream;
  virtual ~Context() = default;
  virtual Tensors invoke(const Op& op, const Tensors& inputs, const Attributes& attributes) = 0;

  template <class... Values>
  Tensor call(const Op& op, const Tensors& inputs, const Values&... values) {
    return std::move(invoke(op, inputs, Attributes::of(values...)).at(0));
  }

  bool tracks(const Tensor& tensor) const { return recording && tensor.edge; }

  bool recording = true;
};

struct Call : AttributeReader {
  Call(Context& where, const Op& record, const Tensors& tensors, const Attributes& all)
      : AttributeReader(all), context(where), op(record), inputs(tensors) {}

  const Tensor& operator[](size_t i) const { return inputs.at(i); }

  Context& context;
  const Op& op;
  const Tensors& inputs;
};

// What a gradient function knows. It returns a gradient for each input; an absent one is zero.
class Backward : public AttributeReader {
 public:
  Backward(Context& where, const Op& record, const Attributes& all, const Tensors& incoming)
      : AttributeReader(all), context(where), op(record), gradients(incoming) {}
  virtual ~Backward() = default;

  virtual size_t inputCount() const = 0;
  virtual bool wants(size_t input) const = 0;
  // An input's dtype and layout, which need no saving.
  virtual const Tensor& outline(size_t input) const = 0;
  // These fail if the value has been overwritten since.
  virtual Tensor input(size_t i) const = 0;
  virtual Tensor output() const = 0;

  const Dims& shapeOf(size_t input) const { return outline(input).shape(); }
  const Tensor& gradient() const { return gradients[0]; }

  Context& context;
  const Op& op;
  const Tensors& gradients;  // of the outputs; at least one is present
};

// The values that a gradient needs: a bit for each input, and one for the first output.
inline constexpr uint32_t kSavesNothing = 0;
inline constexpr uint32_t kSavesOutput = 1U << 31;
inline constexpr uint32_t kSavesInputs = ~kSavesOutput;
constexpr uint32_t savesInput(int i) { return 1U << i; }

struct Op {
  using Run = Tensors (*)(Call&);
  using Gradient = Tensors (*)(Backward&);
  enum Kind : uint8_t {
    Composite,  // calls other ops, and takes its gradient from theirs
    Primitive,  // has a gradient of its own
    Opaque,     // has none
    InPlace,    // has none, and refuses inputs that require one
  };

  const char* name;
  Kind kind;
  Run run;
  Gradient gradient = nullptr;
  uint32_t saves = kSavesNothing;

  // A fused op carries its composite form, which serves where `fuses` says no and for gradients of gradients.
  // `fuses` also checks the arguments.
  bool (*fuses)(Call&) = nullptr;
  Run composite = nullptr;

  const Formula* formula = nullptr;  // of an elementwise op
};

namespace ops {

#define X(name) extern const Op k##name;
SCORIA_OPS(X)
#undef X

// The op at that place in the list.
const Op& numbered(int64_t number);

}  // namespace ops
}  // namespace scoria
