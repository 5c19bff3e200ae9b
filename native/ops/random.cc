// Ops that draw from Philox. The last integer attribute of each is its seed, unless a second input holds the U64 seed
// and round.
#include <cmath>

#include "ops/elementwise.h"

namespace scoria::ops {
namespace {

Tensor stateOf(Call& c) {
  return c.inputs.size() > 1 ? c.context.dense(c[1]) : c.context.seed(static_cast<uint64_t>(c.integer()));
}

Tensor draw(Call& c, Philox philox, const Dims& shape) {
  Tensor result = c.context.empty(philox.kind == Philox::Keep ? DType::Bool : DType::F32, shape);
  const Tensor seed = stateOf(c);
  philox.state = seed.operand();
  philox.result = result.operand(Access::Write);
  c.context.launch({philox});
  return result;
}

// The largest value of a float type that is below `high`.
double largestBelow(DType dtype, float high) {
  if (dtype == DType::F64) return std::nextafter(static_cast<double>(high), -HUGE_VAL);
  if (dtype == DType::F32) return std::nextafter(high, -INFINITY);
  const auto below = [&]<class T>(T nearest) {
    if (widen(nearest) < high) return widen(nearest);
    const int bits = widen(nearest) == 0 ? 0x8001 : nearest.bits + (widen(nearest) > 0 ? -1 : 1);
    return widen(T{static_cast<uint16_t>(bits)});
  };
  return dtype == DType::F16 ? below(convert<Half>(high)) : below(convert<Brain>(high));
}

Tensors runUniform(Call& c) {
  const Tensor& like = c[0];
  const auto low = static_cast<float>(c.real());
  const auto high = static_cast<float>(c.real());
  needFloat(like);
  require(std::isfinite(low) && std::isfinite(high) && low < high, Status::Argument,
          "the bounds must be finite with low < high, got ", double{low}, " and ", double{high});
  const double ceiling = largestBelow(like.dtype, high);
  if (like.dtype == DType::F32 && std::isfinite(high - low)) {
    return {draw(c, {Philox::Uniform, high - low, low, static_cast<float>(ceiling)}, like.shape())};
  }
  // Halving first keeps the width finite.
  const auto spread = [&](Expr u) {
    return min((cast(u, computeType(like.dtype)) * (high / 2.0 - low / 2.0) + low / 2.0) * 2, ceiling);
  };
  return {map(c.context, like.dtype, spread, draw(c, {Philox::Uniform}, like.shape()))};
}

Tensors runNormal(Call& c) {
  const auto mean = static_cast<float>(c.real());
  const auto deviation = static_cast<float>(c.real());
  needFloat(c[0]);
  require(std::isfinite(mean) && std::isfinite(deviation) && deviation >= 0, Status::Argument,
          "the mean and stddev must be finite with stddev >= 0, got ", double{mean}, " and ", double{deviation});
  return {toDType(c.context, draw(c, {Philox::Normal, deviation, mean}, c[0].shape()), c[0].dtype)};
}

Tensors runDropout(Call& c) {
  const double p = c.real();
  needFloat(c[0]);
  require(p >= 0 && p < 1, Status::Argument, "the probability must lie in [0, 1), got ", p);
  const Tensor kept = draw(c, {.kind = Philox::Keep, .shift = static_cast<float>(p)}, c[0].shape());
  return {c.context.call(kScaleWhere, {kept, c[0]}, 1 / (1 - p))};
}

// Draws a column of each row of `scores`, by weight exp((score - max) / temperature), from the shortest prefix that
// holds the given share of the weight.
Tensor drawColumn(Call& call, const Tensor& scores, double temperature, double share) {
  Context& c = call.context;
  const auto weigh = [&](Expr x, Expr top) {
    // NaN and +Inf count as the largest, and take all the weight.
    const Expr rest = select(isNaN(top), 0, exp((x - top) / temperature));
    return cast(select(either(equal(x, top), isNaN(x)), 1, rest), DType::F32);
  };
  const Tensor weights = map(c, DType::F32, weigh, scores, reduce(c, scores, Combiner::Max, {1}));
  const Tensor running = scan(c, weights, Combiner::Add);

  // Only positions with weight count below, since a parallel scan's sums need not be level across zeros.
  const auto search = [&](Combiner combiner, DType dtype, const auto& valueAt) {
    Sweep sweep{scores.shape()};
    const Expr value = valueAt(sweep, sweep.load(weights.operand()) > 0, sweep.load(running.operand()));
    return fold(c, std::move(sweep), value, combiner, {1}, dtype);
  };
  Tensor kept = search(Combiner::Max, DType::F32, [](Sweep&, Expr counts, Expr sum) { return select(counts, sum, 0); });
  if (share < 1) {
    kept = search(Combiner::Min, DType::F32, [&](Sweep& sweep, Expr counts, Expr sum) {
      return select(both(counts, sum >= sweep.load(kept.operand()) * share), sum, HUGE_VAL);
    });
  }
  const Tensor u = draw(call, {Philox::Uniform}, kept.shape());
  return search(Combiner::Min, DType::I32, [&](Sweep& sweep, Expr counts, Expr sum) {
    const Expr bar = sweep.load(u.operand()) * sweep.load(kept.operand());
    return select(both(counts, sum > bar), sweep.coordinate(1), static_cast<double>(scores.size(1) - 1));
  });
}

Tensor launchSample(Call& call, Sample sample, const Tensor& logits) {
  Context& c = call.context;
  const Tensor rows = c.dense(toDType(c, logits, DType::F32));
  Tensor result = c.empty(DType::I32, {logits.size(0)}), state;
  if (sample.temperature > 0) sample.state = (state = stateOf(call)).operand();
  else sample = {.strict = sample.strict};
  sample.logits = rows.operand();
  sample.result = result.operand(Access::Write);
  c.launch({sample});
  return result;
}

// Reals: the temperature, top-p, and in a decoder's strict form min-p. Integers: top-k and the seed.
Tensors runSampleLogits(Call& call) {
  Context& c = call.context;
  const double temperature = call.real(), topP = call.real();
  const bool strict = call.attributes.reals.size() > 2;
  const double minP = strict ? call.real() : 0;
  const int64_t topK = call.integer();
  needFloat(call[0], "logits");
  needElements(call[0], "logits");
  require(call[0].rank() == 1 || call[0].rank() == 2, Status::Shape, "the logits must have rank 1 or 2, got shape ",
          call[0].shape());
  require(!std::isnan(temperature) && topP >= 0, Status::Argument,
          "the temperature must be a number and top-p at least 0, got ", temperature, " and ", topP);
  require(minP >= 0 && minP <= 1, Status::Argument, "min-p must lie in [0, 1], got ", minP);
  if (call.inputs.size() > 1) {
    require(call[1].dtype == DType::U64, Status::DType, "the seed and step must be U64, got ", call[1].dtype);
    needShape(call[1], {2}, "seed and step");
  }
  const int64_t n = call[0].shape().back();
  const Dims rows{call[0].count() / n};
  const Tensor logits = reshape(c, call[0], {rows[0], n});
  // An infinite temperature would turn a -Inf logit into NaN.
  const double finite = std::min<double>(temperature, std::numeric_limits<float>::max());
  // The kernel suits a decoder's few long rows. Very many rows keep a device busier with the sweeps below.
  if (computeType(logits.dtype) == DType::F32 && rows[0] <= Sample::kMostRows && n <= Sample::kLongestRow) {
    const Sample sample{static_cast<float>(finite), std::clamp<int64_t>(topK, 0, n), static_cast<float>(topP),
                        static_cast<float>(minP), strict};
    return {launchSample(call, sample, logits)};
  }
  require(!strict, Status::Unsupported, "a decoder samples from at most ", Sample::kMostRows, " rows of ",
          Sample::kLongestRow, " logits that are not F64, got ", logits.dtype, " ", logits.shape());
  if (temperature <= 0) return {c.call(kArgExtreme, {logits}, 1, true)};
  if (topK <= 0 && topP >= 1) return {reshape(c, drawColumn(call, logits, finite, 1), rows)};
  const Tensor best = order(c, logits, 1, topK > 0 ? std::min(topK, n) : n, true);
  return {reshape(c, take(c, best, drawColumn(call, take(c, logits, best, 1), finite, topP), 1), rows)};
}

// An op that runs out of memory is tried again after a collection, and must then draw the same seed.
template <Op::Run run>
Tensors retriable(Call& c) {
  SeedSequence& seeds = c.context.engine().seeds;
  const uint64_t before = seeds.state();
  try {
    return run(c);
  } catch (const Error& error) {
    const bool drewOne = SeedSequence::seedAfter(seeds.state(), 0) == SeedSequence::seedAfter(before, 1);
    if (error.status() == Status::OutOfMemory && drewOne) seeds.setState(before);
    throw;
  }
}

}  // namespace

constinit const Op kPhiloxUniform{"PhiloxUniform", Op::Opaque, retriable<runUniform>};
constinit const Op kPhiloxNormal{"PhiloxNormal", Op::Opaque, retriable<runNormal>};
constinit const Op kDropout{"Dropout", Op::Composite, retriable<runDropout>};
constinit const Op kSampleLogits{"SampleLogits", Op::Opaque, retriable<runSampleLogits>};

}  // namespace scoria::ops
