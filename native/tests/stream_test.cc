#include <thread>

#include "tests/harness.h"

namespace scoria::vulkan {
namespace {

class Streams : public OnDevice {
 protected:
  static Kernel increment(const Operand& from, const Operand& to) {
    Kernel kernel{Pointwise{}, {from.layout.shape}};
    kernel.sweep.store(to, kernel.sweep.load(from) + 1);
    return kernel;
  }
  Operand counter(int32_t value) { return upload<int32_t>(DType::I32, {1}, {value}); }
};

TEST_F(Streams, CopiesLargerThanTheStaging) {
  const auto values = wholeNumbers<int32_t>(7000001, 0, 1 << 30);
  EXPECT_TRUE(same(download<int32_t>(upload(DType::I32, {std::ssize(values)}, values)), values));
}

TEST_F(Streams, BatchesWorkFromManyThreads) {
  const std::array counters{counter(0), counter(0), counter(0), counter(0)};
  const int64_t submitsBefore = backend->submits;
  std::vector<std::jthread> threads;
  threads.reserve(counters.size());
  for (const Operand& x : counters) {
    threads.emplace_back([&] {
      for (int i = 0; i < 500; ++i) launch(increment(x, x));
      EXPECT_EQ(download<int32_t>(x)[0], 500);
    });
  }
  threads.clear();
  EXPECT_LT(backend->submits - submitsBefore, 30);
}

TEST_F(Streams, FreedBlocksOutliveQueuedWork) {
  const Operand result = counter(0);
  Buffer large{backend->allocate(100 << 20), 100 << 20};
  const Operand last{&large, DType::I32, Access::Read, Layout::dense({1}, (25 << 20) - 1)};
  launch(increment(result, last));
  launch(increment(last, result));
  backend->free(large);
  EXPECT_EQ(download<int32_t>(result)[0], 2);
}

TEST_F(Streams, ReplaysFollowTheirBuffersAndMayDieInFlight) {
  Buffer moving;
  Operand x = counter(0);
  x.buffer = &moving;
  const std::vector<Kernel> kernels(250, increment(x, x));
  const std::array counters{counter(1), counter(2), counter(3)};
  std::unique_ptr<Replay> replay = backend->prepare(kernels, *this);
  const int64_t dispatchesBefore = backend->dispatches;
  for (const int i : {0, 1, 1, 2, 0}) {
    moving = *counters[i].buffer;
    replay->run(Cancel());
  }
  const int32_t raised = 1;
  EXPECT_EQ(statusOf([&] { replay->run(Cancel(&raised)); }), Status::Canceled);
  replay.reset();
  EXPECT_EQ(backend->dispatches - dispatchesBefore, 1250);
  EXPECT_EQ(download<int32_t>(counters[0])[0], 501);
  EXPECT_EQ(download<int32_t>(counters[1])[0], 502);
  EXPECT_EQ(download<int32_t>(counters[2])[0], 253);
}

TEST_F(Streams, AReadLeavesUnrelatedWorkQueued) {
  const Operand early = counter(7);
  const Operand late = counter(0);
  backend->sync(Cancel());
  const std::vector kernels{increment(late, late)};
  const std::unique_ptr<Replay> replay = backend->prepare(kernels, *this);
  const int64_t submitsBefore = backend->submits;
  launch(increment(early, late));
  EXPECT_EQ(download<int32_t>(early)[0], 7);
  EXPECT_EQ(backend->submits, submitsBefore);
  EXPECT_EQ(download<int32_t>(late)[0], 8);
  replay->run(Cancel());
  EXPECT_EQ(download<int32_t>(late)[0], 9);
}

TEST_F(Streams, TimesAKernel) {
  const Operand x = array(DType::I32, {1 << 20});
  EXPECT_GT(backend->launchTimed(increment(x, x), *this), 0);
}

TEST_F(Streams, RefusesWhatItCannotDo) {
  EXPECT_EQ(statusOf([&] { backend->allocate(int64_t{1} << 50); }), Status::OutOfMemory);
  EXPECT_EQ(statusOf([] { openDevice(999); }), Status::NoDevice);
  const Operand x = array(DType::F64, {1});
  EXPECT_EQ(statusOf([&] { launch(increment(x, x)); }), Status::Unsupported);
}

// The known answer of Philox4x32-10 for a key and a counter of zeros.
TEST_F(Streams, DrawsPhiloxNumbers) {
  const Operand result = array(DType::F32, {3});
  launch({Philox{.state = upload<uint64_t>(DType::U64, {2}, {0, 0}), .result = result}});
  std::vector<float> want;
  for (const uint32_t word : {0x6627e8d5U, 0xe169c58dU, 0xbc57ac4cU})
    want.push_back(static_cast<float>(word) * 0x1p-32F);
  EXPECT_TRUE(same(download<float>(result), want));
}

}  // namespace
}  // namespace scoria::vulkan
