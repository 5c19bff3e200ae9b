#include "capi/shortcut.h"

#include "capi/handles.h"

namespace scoria::capi {
namespace {

// Less than threads would share.
constexpr int64_t kMostElements = 8192;

// The ops whose formula is one instruction.
constexpr std::array<std::pair<const Op*, Code>, 15> kCodes{{
    {&ops::kAdd, Code::Add},
    {&ops::kMul, Code::Mul},
    {&ops::kSub, Code::Sub},
    {&ops::kDiv, Code::Div},
    {&ops::kMaximum, Code::Max},
    {&ops::kMinimum, Code::Min},
    {&ops::kNeg, Code::Neg},
    {&ops::kAbs, Code::Abs},
    {&ops::kSqrt, Code::Sqrt},
    {&ops::kExp, Code::Exp},
    {&ops::kLog, Code::Log},
    {&ops::kSin, Code::Sin},
    {&ops::kCos, Code::Cos},
    {&ops::kTanh, Code::Tanh},
    {&ops::kSigmoid, Code::Sigmoid},
}};

}  // namespace

bool takeShortcut(scoria_call& call, const Op& op, std::span<const scoria_handle> inputs, scoria_tensor& result) {
  if (op.formula == nullptr || call.trace != 0) return false;
  const auto* entry = std::ranges::find(kCodes, &op, &std::pair<const Op*, Code>::first);
  if (entry == kCodes.end() || std::ssize(inputs) != arityOf(entry->second)) return false;

  std::array<std::shared_ptr<Storage>, 2> sources;
  std::array<const void*, 2> data{};
  DType dtype = DType::F32;
  Layout layout;
  const auto isPlain = [&](const Tensor& x) {
    return (!x.edge || call.no_grad != 0) && x.storage->trace == 0 && x.layout.isDense() && !x.isEncoded();
  };
  const bool suits = Handles::all().withTensors(inputs.front(), inputs.back(), [&](const Tensor& a, const Tensor& b) {
    dtype = a.dtype;
    if ((dtype != DType::F32 && dtype != DType::F64) || b.dtype != dtype || a.count() > kMostElements) return false;
    if (a.storage->engine != b.storage->engine || a.shape() != b.shape() || !isPlain(a) || !isPlain(b)) return false;
    sources[0] = a.storage;
    if (b.storage != a.storage) sources[1] = b.storage;
    data = {reinterpret_cast<const void*>(a.storage->address + a.layout.offset * sizeOf(dtype)),
            reinterpret_cast<const void*>(b.storage->address + b.layout.offset * sizeOf(dtype))};
    layout = a.layout;
    return true;
  });
  const int64_t count = layout.count();
  if (!suits || count == 0) return false;
  Engine& engine = *sources[0]->engine;
  const Backend::Shortcut shortcut = engine.backend->shortcut(entry->second, dtype);
  if (shortcut == nullptr || engine.profile.isOn()) return false;

  layout.offset = 0;
  if (layout.rank() != 1 || count == 1) layout = Layout::dense(layout.shape);
  auto storage = std::make_shared<Storage>(sources[0]->engine, count * sizeOf(dtype));
  shortcut(reinterpret_cast<void*>(storage->address), data[0], data[1], nullptr, count);
  engine.backend->dispatches.fetch_add(1, std::memory_order_relaxed);
  result = {.rank = layout.rank(), .dtype = static_cast<int32_t>(dtype)};
  std::ranges::copy(layout.shape, result.shape);
  result.handle = Handles::all().addUntracked(std::move(storage), dtype, layout);
  call.live_bytes = engine.pool.liveBytes();
  return true;
}

}  // namespace scoria::capi
