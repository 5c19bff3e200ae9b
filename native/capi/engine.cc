#include "base/bookkeeping.h"
#include "capi/call.h"
#include "cpu/backend.h"
#include "os/memory.h"
#include "vulkan/backend.h"

using namespace scoria;
using namespace scoria::capi;

namespace {

void releaseCache(Engine& engine) {
  for (const auto& plan : Handles::all().plansOf(engine)) plan->dropIdleArenas();
  engine.pool.releaseCache();
  // A device gives memory back only when the work that used it is done.
  engine.backend->sync(Cancel());
  os::trimHeap();
}

void keepRowsSteady(scoria_call& call) {
  const Session session(call);
  require(Trace::active != nullptr, Status::Internal, "there is no trace");
  Trace::active->steady = true;
}

}  // namespace

int scoria_devices(scoria_call* call, int32_t with_vulkan, char** out) {
  return guarded(call, [&] {
    std::string absence;
    auto devices = with_vulkan != 0 ? vulkan::listDevices(absence) : std::vector<vulkan::Listing>();
    devices.insert(devices.begin(), {cpu::describeDevice()});
    const auto field = [](std::string value) {
      std::ranges::replace_if(
          value, [](char c) { return c == '\t' || c == '\n'; }, ' ');
      return value;
    };
    std::string lines = field(absence) + "\n";
    for (const vulkan::Listing& device : devices) {
      lines += text(device.spec, "\t", field(device.name), "\t", field(device.detail), "\t", int{device.kind}, "\t",
                    field(device.problem), "\t", device.speed, "\t", device.freeBytes, "\n");
    }
    *out = copyOut(lines);
  });
}

int scoria_engine_open(scoria_call* call, int32_t device, int32_t threads, int64_t memory_limit) {
  return guarded(call, [&] {
    auto backend = device < 0 ? cpu::openDevice(threads) : vulkan::openDevice(device);
    call->engine = Handles::all().add(std::make_shared<Engine>(std::move(backend), threads, memory_limit));
  });
}

int scoria_engine_do(scoria_call* call, int32_t action, uint64_t value) {
  return guarded(call, [&] {
    const auto engine = engineOf(*call);
    switch (action) {
      case SCORIA_ENGINE_CLOSE:
        // A call in progress may keep the engine alive, but not its cache.
        engine->pool.limitCache(0);
        return Handles::all().releaseAllOf(*engine);
      case SCORIA_ENGINE_FLUSH: return engine->backend->flush();
      case SCORIA_ENGINE_SEED: return engine->seeds.setState(value);
      case SCORIA_ENGINE_PROFILE: return engine->profile.start();
      case SCORIA_ENGINE_LIMIT_CACHE: return engine->pool.limitCache(static_cast<int64_t>(value));
      case SCORIA_ENGINE_RELEASE_CACHE: return releaseCache(*engine);
      case SCORIA_ENGINE_INJECT_FAULTS:
        return engine->pool.injectFaults(static_cast<uint32_t>(value >> 32), static_cast<uint32_t>(value));
      case SCORIA_ENGINE_STEADY_TRACE: return keepRowsSteady(*call);
      case SCORIA_ENGINE_PIN_TRACE: return Handles::all().shared<Trace>(call->trace, "the trace")->pin(value != 0);
      default: fail(Status::Internal, "unknown action ", action);
    }
  });
}

int scoria_engine_stats(scoria_call* call, scoria_stats* stats) {
  return guarded(call, [&] {
    const auto engine = engineOf(*call);
    const Pool::Usage usage = engine->pool.usage();
    *stats = {
        usage.live,        usage.peak,           usage.cached, engine->backend->dispatches, engine->backend->submits,
        engine->hostWaits, engine->seeds.state()};
  });
}

int scoria_engine_sync(scoria_call* call, const int32_t* cancel) {
  return guarded(call, [&] {
    const auto engine = engineOf(*call);
    ++engine->hostWaits;
    engine->backend->sync(Cancel(cancel));
  });
}

int scoria_profile_stop(scoria_call* call, char** out) {
  return guarded(call, [&] { *out = copyOut(engineOf(*call)->profile.stop()); });
}

const int64_t* scoria_bookkeeping_bytes() { return reinterpret_cast<const int64_t*>(&bookkeepingBytes); }

void scoria_release(const scoria_handle* handles, int64_t count) {
  for (int64_t i = 0; i < count; ++i) Handles::all().release(handles[i]);
}
