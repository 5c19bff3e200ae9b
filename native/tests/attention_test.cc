#include <cmath>

#include "tests/harness.h"

namespace scoria::vulkan {
namespace {

struct Sizes {
  int64_t batch, queries, keys, heads, keyHeads, width, valueWidth;
};

// A [batch, time, head, width] view of values that are stored head by head, with its gradient in float64.
struct Array {
  Layout layout;
  std::vector<float> values;
  std::vector<double> gradient;

  int64_t row(int64_t batch, int64_t time, int64_t head) const {
    return batch * layout.strides[0] + time * layout.strides[1] + head * layout.strides[2];
  }
};

class Attentions : public OnDevice {
 protected:
  void check(const Sizes& s, bool causal, bool masked) {
    SCOPED_TRACE(text(s.queries, " queries, ", s.keys, " keys, causal ", causal, ", masked ", masked));
    q_ = draw({s.batch, s.queries, s.heads, s.width});
    k_ = draw({s.batch, s.keys, s.keyHeads, s.width});
    v_ = draw({s.batch, s.keys, s.keyHeads, s.valueWidth});
    upstream_ = draw({s.batch, s.queries, s.heads, s.valueWidth});
    // The mask is shared by the heads, and hides every key from the first query.
    auto mask = wholeNumbers<uint8_t>(s.batch * s.queries * s.keys, masked ? 0 : 1, 1);
    if (masked) std::fill_n(mask.begin(), s.keys, 0);
    Operand maskView = upload(DType::Bool, {s.batch, 1, s.queries, s.keys}, mask);
    maskView.layout = maskView.layout.broadcast({s.batch, s.heads, s.queries, s.keys});

    Attention forward{.scale = kScale,
                      .causal = causal,
                      .queries = onDevice(q_),
                      .keys = onDevice(k_),
                      .values = onDevice(v_),
                      .mask = masked ? maskView : Operand{}};
    Attention backward = forward;
    forward.result = blankLike(upstream_);
    backward.upstream = onDevice(upstream_);
    backward.queryGradient = blankLike(q_);
    backward.keyGradient = blankLike(k_);
    backward.valueGradient = blankLike(v_);
    launch({forward});
    launch({backward});

    for (int64_t row = 0; row < s.batch * s.queries * s.heads; ++row) {
      const int64_t query = row / s.heads % s.queries;
      const int64_t seen = causal ? std::max<int64_t>(query + 1 + s.keys - s.queries, 0) : s.keys;
      attend(s, row / s.heads / s.queries, query, row % s.heads, std::span(mask).subspan(row / s.heads * s.keys, seen));
    }
    expectNear(forward.result, upstream_.gradient, "the result");
    expectNear(backward.queryGradient, q_.gradient, "dq");
    expectNear(backward.keyGradient, k_.gradient, "dk");
    expectNear(backward.valueGradient, v_.gradient, "dv");
  }

 private:
  static constexpr float kScale = 0.7F;

  Array draw(const Dims& shape) {
    Array drawn{Layout::dense(shape.select({0, 2, 1, 3})).permuted({0, 2, 1, 3}),
                wholeNumbers<float>(shape.product(), -1000, 1000), std::vector<double>(shape.product())};
    for (float& value : drawn.values) value /= 1000;
    return drawn;
  }
  Operand blankLike(const Array& like) {
    Operand view = array(DType::F32, like.layout.shape);
    view.layout.strides = like.layout.strides;
    return view;
  }
  Operand onDevice(const Array& source) {
    const Operand view = blankLike(source);
    backend->write(view.address(), source.values.data(), std::ssize(source.values) * 4);
    return view;
  }

  // One query's share of the gradients. The result is the gradient with respect to the upstream values.
  void attend(const Sizes& s, int64_t batch, int64_t query, int64_t head, std::span<const uint8_t> sees) {
    const int64_t keyHead = head / (s.heads / s.keyHeads);
    const int64_t inQ = q_.row(batch, query, head);
    const int64_t inResult = upstream_.row(batch, query, head);
    std::vector<double> weights(sees.size());
    std::vector<double> slopes(sees.size());
    double total = 0;
    double delta = 0;
    for (size_t j = 0; j < sees.size(); ++j) {
      if (sees[j] == 0) continue;
      weights[j] = std::exp(kScale * dot(&q_.values[inQ], &k_.values[k_.row(batch, j, keyHead)], s.width));
      slopes[j] = dot(&upstream_.values[inResult], &v_.values[v_.row(batch, j, keyHead)], s.valueWidth);
      total += weights[j];
      delta += weights[j] * slopes[j];
    }
    for (size_t j = 0; j < sees.size(); ++j) {
      if (sees[j] == 0) continue;
      const double weight = weights[j] / total;
      exchange(upstream_, inResult, v_, v_.row(batch, j, keyHead), weight);
      exchange(q_, inQ, k_, k_.row(batch, j, keyHead), weight * (slopes[j] - delta / total) * kScale);
    }
  }

  static double dot(const float* a, const float* b, int64_t n) {
    double sum = 0;
    for (int64_t i = 0; i < n; ++i) sum += double{a[i]} * b[i];
    return sum;
  }
  // The gradients of factor * dot(a's row, b's row).
  static void exchange(Array& a, int64_t inA, Array& b, int64_t inB, double factor) {
    for (int64_t i = 0, n = a.layout.shape[3]; i < n; ++i) {
      a.gradient[inA + i] += factor * b.values[inB + i];
      b.gradient[inB + i] += factor * a.values[inA + i];
    }
  }

  void expectNear(const Operand& operand, const std::vector<double>& want, const char* name) {
    const auto got = download<float>(operand);
    for (size_t i = 0; i < got.size(); ++i) {
      ASSERT_NEAR(got[i], want[i], want[i] == 0 ? 1e-6 : 2e-5 * (1 + std::abs(want[i]))) << name << " at " << i;
    }
  }

  Array q_, k_, v_, upstream_;
};

TEST_F(Attentions, AtEveryEdge) {
  for (const Sizes& sizes : {Sizes{1, 1, 1, 1, 1, 1, 1},
                             {2, 5, 7, 4, 2, 3, 5},
                             {1, 70, 130, 2, 1, 20, 8},
                             {1, 100, 33, 3, 1, 8, 4},
                             {2, 1, 300, 4, 2, 16, 16}}) {
    for (const bool causal : {false, true}) check(sizes, causal, false);
  }
}

TEST_F(Attentions, UnderAMask) {
  for (const bool causal : {false, true}) check({2, 20, 150, 2, 1, 12, 8}, causal, true);
}

TEST_F(Attentions, OfWideHeads) { check({1, 10, 70, 1, 1, 132, 200}, true, false); }

TEST_F(Attentions, OfLongSequences) {
  check({1, 2, 100001, 1, 1, 4, 4}, true, false);
  check({1, 40001, 3, 1, 1, 4, 4}, false, false);
}

}  // namespace
}  // namespace scoria::vulkan
