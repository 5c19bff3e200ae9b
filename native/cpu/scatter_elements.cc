#include "cpu/scatter_elements.h"

#include <cmath>
#include <functional>

#include "cpu/extremes.h"

namespace scoria::cpu {
namespace {

// A sum of doubles with what its roundings lost. A long double's precision differs between systems, and on Windows
// between threads.
struct CompensatedSum {
  double sum = 0;
  double lost = 0;

  CompensatedSum operator+(const CompensatedSum& other) const {
    const double next = sum + other.sum, taken = next - sum;
    return {next, lost + other.lost + ((sum - (next - taken)) + (other.sum - taken))};
  }
  explicit operator double() const { return lost != 0 && std::isfinite(lost) ? sum + lost : sum; }
};

// A run of the updates, and the run of the target that it may touch.
template <class T>
struct Part {
  using Value = Wide<T>;

  T* target;
  int64_t first;  // the index of target[0]
  int64_t places;
  const int32_t* indices;
  const T* updates;
  int64_t count;
  int64_t wrap;  // what is added to a negative index

  // Calls f(place, update) in order.
  template <class F>
  void each(const F& f) const {
    // Each atomic load would make the compiler read the members again.
    const Part own = *this;
    for (int64_t i = 0; i < own.count; ++i) {
      // Read once: another thread may be writing the indices.
      const int64_t index = __atomic_load_n(own.indices + i, __ATOMIC_RELAXED);
      const int64_t place = index + (index < 0 ? own.wrap : 0) - own.first;
      if (static_cast<uint64_t>(place) < static_cast<uint64_t>(own.places)) f(place, own.updates[i]);
    }
  }

  template <class F>
  void combineExactly(const F& f) const {
    each([&, to = target](int64_t place, T update) { to[place] = convert<T>(f(widen(to[place]), widen(update))); });
  }

  // Keeps the running results apart from the target.
  template <class Total, class F>
  void combineIn(Total* totals, const F& f) const {
    // Goes through all places in order, unless few have updates.
    const auto eachPlace = [&](const auto& visit) {
      if (4 * count < places) return each([&](int64_t place, T) { visit(place); });
      for (int64_t place = 0; place < places; ++place) visit(place);
    };
    eachPlace([&](int64_t place) { totals[place] = Total{widen(target[place])}; });
    each([=](int64_t place, T update) { totals[place] = f(totals[place], Total{widen(update)}); });
    eachPlace([&](int64_t place) { target[place] = convert<T>(static_cast<Value>(totals[place])); });
  }

  // The same for sums of F32 in most places, with vectors for the conversions.
  void addFloats(const Simd& simd, double* totals) const {
    simd.cast(DType::F32, DType::F64)(totals, target, nullptr, nullptr, places);
    each([=](int64_t place, T update) { totals[place] += update; });
    simd.cast(DType::F64, DType::F32)(target, totals, nullptr, nullptr, places);
  }

  void combine(const Simd& simd, Combiner combiner, Workspace& space) const {
    if constexpr (std::is_same_v<T, float>) {
      if (combiner == Combiner::Add && 16 * count >= places) return addFloats(simd, space.take<double>(places));
    }
    if (combiner == Combiner::Set) return each([to = target](int64_t place, T update) { to[place] = update; });
    if (combiner == Combiner::Max) return combineExactly([](Value a, Value b) { return larger(a, b); });
    if (combiner == Combiner::Min) return combineExactly([](Value a, Value b) { return smaller(a, b); });
    if constexpr (std::is_floating_point_v<Value>) {
      // Wider sums keep millions of updates to one place from stalling or drifting.
      using Sum = std::conditional_t<sizeof(Value) == 4, double, CompensatedSum>;
      if (combiner == Combiner::Add) combineIn(space.take<Sum>(places), std::plus());
      else combineIn(space.take<Value>(places), std::multiplies());
    } else {
      // Unsigned arithmetic wraps.
      using Word = std::make_unsigned_t<Value>;
      if (combiner == Combiner::Add) combineExactly(std::plus<Word>());
      else combineExactly(std::multiplies<Word>());
    }
  }
};

}  // namespace

bool scattersElements(const Scatter& scatter) {
  const Operand& target = scatter.target;
  if (target.layout.shape[1] != 1) return false;
  if (!rounds(target.dtype, scatter.combiner) || scatter.indices.layout.rank() == 2) return true;
  // The totals must be small, or in proportion to the updates.
  const int64_t places = target.layout.shape[0] / scatter.parts,
                updates = scatter.indices.layout.count() / scatter.parts;
  return places <= std::max<int64_t>(2 * updates, 1 << 19);
}

void runElementScatter(const Machine& machine, const Scatter& scatter) {
  const int64_t places = scatter.target.layout.shape[0] / scatter.parts;
  const int64_t count = scatter.indices.layout.count() / scatter.parts;
  const bool inLines = scatter.indices.layout.rank() == 2;
  machine.pool.forRanges(scatter.parts, 4 * count, [&](int64_t begin, int64_t end, Workspace& space) {
    visitDType(scatter.target.dtype, [&]<class T>(T) {
      for (int64_t i = begin; i < end; ++i, space.rewind()) {
        const Part<T> part{dataOf<T>(scatter.target) + i * places,
                           inLines ? 0 : i * places,
                           places,
                           dataOf<int32_t>(scatter.indices) + i * count,
                           dataOf<T>(scatter.updates) + i * count,
                           count,
                           inLines ? places : 0};
        part.combine(machine.simd, scatter.combiner, space);
      }
    });
  });
}

}  // namespace scoria::cpu
