#include "vulkan/tuning.h"

#include <utility>

#include "vulkan/files.h"
#include "vulkan/identity.h"

namespace scoria::vulkan {
namespace {

constexpr std::string_view kFormat = "scoria-vulkan-tuning 1";
constexpr size_t kLargestTuningFile = 4096;

// Starting points from the vendors' register and shared-memory sizes. None has been timed on a GPU.
const char* tableRowOf(const Adapter& adapter) {
  // A driver on the CPU gains nothing from wide loads, and is slow to compile them.
  if (adapter.info.kind == DeviceInfo::Software) return "units=2,vectors=0,split=4096";
  // Before RDNA, a square tile of transposed operands takes so many registers that a SIMD holds one wave.
  if (adapter.vendor == kAmd && adapter.leastSubgroupSize == 64) return "units=16,tile=128x64x16,lean=1";
  switch (adapter.vendor) {
    case kNvidia: return "units=64,tile=128x128x16,matrices=128x128x32";
    case kAmd: return "units=40,tile=128x128x8,lean=1,matrices=128x128x32";
    default: return adapter.info.kind == DeviceInfo::DiscreteGpu ? "units=32,lean=1" : "units=8,lean=1";
  }
}

// A unit of work is 128 operations, so these are 0.5 to 8 GFLOP for each unit: a quarter of a second or less at a
// tenth of its peak. Where the number of units is a guess, it may be several times too high.
int64_t sliceOf(const Adapter& adapter) {
  const bool isCounted = adapter.multiprocessors > 0;
  if (adapter.info.kind == DeviceInfo::Software) return 1 << 26;
  if (adapter.info.kind != DeviceInfo::DiscreteGpu || !isCounted) return isCounted ? 1 << 23 : 1 << 22;
  return adapter.vendor == kNvidia ? 1 << 26 : 1 << 24;
}

// A file that is damaged, or of another version, counts for nothing.
void applyStored(Tuning& tuning, const std::string& path) {
  const std::string stored = os::readFile(path, kLargestTuningFile);
  const size_t lineEnd = stored.find_first_of("\r\n");
  if (lineEnd == stored.npos || stored.substr(0, lineEnd) != kFormat) return;
  const Tuning before = tuning;
  try {
    tuning.apply(stored.substr(lineEnd));
  } catch (const Error&) {
    tuning = before;
  }
}

// Turns off what the device lacks. Returns the name of one such setting, if there was any.
const char* dropUnsupported(Tuning& tuning, const MatrixUnit& unit) {
  const char* dropped = nullptr;
  if (!unit.bf16.shape && std::exchange(tuning.bfloat16, false)) dropped = "bfloat16";
  if (unit.f16.coopmat2 == Coopmat2::Absent && std::exchange(tuning.coopmat2, {})) dropped = "coopmat2";
  if (!unit.f16.shape && std::exchange(tuning.matrices, {})) dropped = "matrices";
  return dropped;
}

}  // namespace

Target targetFor(const Adapter& adapter, const Switches& switches) {
  Target target{adapter.limits, adapter.matrixUnit, {}, adapter.subgroupSize};
  Tuning& tuning = target.tuning;
  tuning.apply(tableRowOf(adapter));
  if (adapter.multiprocessors > 0) tuning.units = adapter.multiprocessors;
  tuning.slice = sliceOf(adapter);
  if (!trustsMatrices(adapter)) tuning.matrices = {};
  applyStored(tuning, cacheFile(switches.cacheFolder, adapter.info.name, ".tuning"));
  dropUnsupported(tuning, target.matrixUnit);
  tuning.apply(switches.tuning);
  if (const char* lacked = dropUnsupported(tuning, target.matrixUnit)) {
    fail(Status::Unsupported, "the tuning turns on ", lacked, ", but ", adapter.info.name,
         " or this build of Scoria has no such cooperative matrices");
  }
  tuning.alwaysSplits = switches.alwaysSplits;
  // On the CPU each matrix instruction becomes hundreds, and an unrolled tile takes minutes to compile.
  tuning.unrollsMatrices = adapter.info.kind != DeviceInfo::Software;
  return target;
}

}  // namespace scoria::vulkan
