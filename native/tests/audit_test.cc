#include "tests/harness.h"
#include "vulkan/context.h"
#include "vulkan/lowering.h"

namespace scoria::vulkan {
namespace {

constexpr int64_t kCount = 300;

Kernel increment(Buffer& from, Buffer& to) {
  Kernel kernel{Pointwise{}, {{kCount}}};
  const Layout layout = Layout::dense({kCount});
  kernel.sweep.store({&to, DType::I32, Access::Write, layout},
                     kernel.sweep.load({&from, DType::I32, Access::Read, layout}) + 1);
  return kernel;
}

template <class F>
std::string messageOf(F&& f) {
  try {
    f();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

class Audits : public OnDevice {
 protected:
  const Variable audits{"SCORIA_VULKAN_AUDIT", "1"};
  const Variable spares{"SCORIA_VULKAN_BARRIERS", "0"};
};

TEST_F(Audits, FindAnAccessOutsideTheDeclaredRanges) {
  std::atomic<int64_t> submits = 0;
  Context context(0, submits);
  Buffer from{context.allocate(4 * kCount)};
  Buffer to{context.allocate(4 * kCount)};
  const auto messageAfter = [&](bool writes, const std::function<void(Site&)>& spoil) {
    Lowering lowering{context.target};
    lower(lowering, increment(from, to));
    spoil(*std::ranges::find(lowering.dispatches.at(0).sites, writes, &Site::writes));
    context.stream.launch(context.compile(std::move(lowering.dispatches), 0, Pipelines::User::Launch), 0);
    context.stream.sync(Cancel());
    return messageOf([&] { context.afterWait(); });
  };
  const auto stray = [](const char* verb) {
    return text("Vulkan audit: Pointwise ", verb, " bytes that its dispatch does not declare");
  };
  for (const bool writes : {false, true}) {
    const std::string want = stray(writes ? "wrote" : "read");
    EXPECT_EQ(messageAfter(writes, [](Site& site) { site.reach = {}; }), want);
    EXPECT_EQ(messageAfter(writes, [](Site& site) { ++site.reach.begin; }), want);
    EXPECT_EQ(messageAfter(writes, [](Site& site) { --site.reach.end; }), want);
    EXPECT_EQ(messageAfter(writes, [](Site& /*site*/) {}), "");
  }
  EXPECT_EQ(messageAfter(true, [](Site& site) { site.writes = false; }), stray("wrote"));
}

// The first barrier of all has nothing before it.
TEST_F(Audits, FindEachBarrierThatIsLeftOut) {
  const std::array wants{"",
                         "Pointwise reads bytes that an upload writes",
                         "Pointwise reads bytes that Pointwise writes",
                         "Pointwise writes bytes that Pointwise reads",
                         "Pointwise writes bytes that Pointwise writes",
                         ""};
  for (size_t i = 0; i < wants.size(); ++i) {
    const Variable fault("SCORIA_VULKAN_FAULT", text("barrier:", i + 1));
    const std::unique_ptr<Backend> device = openDevice(0);
    std::array<Buffer, 5> b;
    for (Buffer& buffer : b) buffer.address = device->allocate(4 * kCount);
    const int32_t zero = 0;
    device->write(b[0].address, &zero, 4);
    for (const auto& [from, to] : {std::pair(0, 1), {1, 2}, {3, 1}, {4, 1}}) {
      device->launch(increment(b[from], b[to]), *this);
    }
    const std::string message = messageOf([&] { device->sync(Cancel()); });
    EXPECT_EQ(message, *wants[i] == 0 ? "" : text("Vulkan audit: ", wants[i], ", with no barrier between them"));
  }
}

TEST_F(Audits, FollowTheBuffersOfAReplay) {
  const std::unique_ptr<Backend> device = openDevice(0);
  std::array<Buffer, 4> b;
  for (Buffer& buffer : b) buffer.address = device->allocate(4 * kCount);
  const std::vector kernels{increment(b[0], b[1]), increment(b[2], b[3])};
  const std::unique_ptr<Replay> replay = device->prepare(kernels, *this);
  const auto run = [&] { replay->run(Cancel()), device->sync(Cancel()); };
  EXPECT_EQ(messageOf(run), "");
  std::swap(b[0], b[3]);
  EXPECT_EQ(messageOf(run), "");
  b[2] = b[1];
  EXPECT_EQ(messageOf(run), "Vulkan audit: Pointwise reads bytes that Pointwise writes, with no barrier between them");
}

TEST(BarrierAudits, IgnoreABarrierThatLeavesOutAnAccess) {
  constexpr VkAccessFlags kAll = ~0U;
  const auto statusWith = [](VkAccessFlags earlier) {
    BarrierAudit audit;
    audit.expectUpload(64, 8);
    audit.expectUpload(71, 8);
    const Recorded copy{Recorded::Copy};
    return statusOf([&] { audit.check({{copy, {Recorded::Barrier, kWorkStages, kWorkStages, earlier, kAll}, copy}}); });
  };
  EXPECT_EQ(statusWith(kAll), Status::Ok);
  EXPECT_EQ(statusWith(VK_ACCESS_SHADER_WRITE_BIT), Status::Internal);
}

}  // namespace
}  // namespace scoria::vulkan
