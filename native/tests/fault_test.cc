#include "tests/harness.h"

namespace scoria::vulkan {
namespace {

struct Faulty {
  explicit Faulty(const char* fault) {
    const Variable variable("SCORIA_VULKAN_FAULT", fault);
    backend = openDevice(0);
    buffer = {backend->allocate(sizeof word), sizeof word};
  }
  Faulty(const Faulty&) = delete;
  Faulty& operator=(const Faulty&) = delete;
  ~Faulty() { backend->free(buffer); }

  Status submit() {
    return statusOf([&] {
      backend->write(buffer.address, &word, sizeof word);
      backend->flush();
    });
  }
  Status sync() const {
    return statusOf([&] { backend->sync(Cancel()); });
  }
  Status read() {
    return statusOf([&] { backend->read(buffer.address, &word, sizeof word); });
  }

  std::unique_ptr<Backend> backend;
  Buffer buffer;
  int32_t word = 0;
};

TEST(Faults, AFailedSubmitFailsEveryLaterCall) {
  Faulty device("submit:2");
  EXPECT_EQ(device.submit(), Status::Ok);
  EXPECT_EQ(device.submit(), Status::DeviceLost);
  EXPECT_EQ(device.sync(), Status::DeviceLost);
  EXPECT_EQ(device.read(), Status::DeviceLost);
}

TEST(Faults, ALossShowsAtTheNextWait) {
  for (const bool reads : {false, true}) {
    Faulty device("lost:2");
    EXPECT_EQ(device.submit(), Status::Ok);
    EXPECT_EQ(device.sync(), Status::Ok);
    EXPECT_EQ(device.submit(), Status::Ok);
    EXPECT_EQ(device.submit(), Status::Ok);
    EXPECT_EQ(reads ? device.read() : device.sync(), Status::DeviceLost);
    EXPECT_EQ(device.submit(), Status::DeviceLost);
  }
}

TEST(Faults, MustBeSpelledRightly) {
  for (const char* fault : {"lost", "lost:", "lost:0", "lost:-1", "submit:1x", "hang:1", "3"}) {
    EXPECT_EQ(statusOf([&] { Faulty{fault}; }), Status::Argument) << fault;
  }
}

}  // namespace
}  // namespace scoria::vulkan
