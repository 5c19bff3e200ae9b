#include "vulkan/tuning.h"

#include <utility>

#include "vulkan/files.h"

namespace scoria::vulkan {
namespace {

constexpr std::string_view kFormat = "scoria-vulkan-tuning 1";
constexpr size_t kLargestFile = 4096;

// Starting points from the vendors' register and shared-memory sizes. None has been timed on a GPU.
const char* tableRowOf(const Adapter& adapter) {
  // A driver on the CPU gains nothing from wide loads, and is slow to compile them.
  if (adapter.info.kind == DeviceInfo::Software) return "units=2,vectors=0,split=4096";
  switch (adapter.vendor) {
    case 0x10de: return "units=64,tile=128x128x16,matrices=128x128x32";  // NVIDIA
    case 0x1002: return "units=40,tile=128x64x16,matrices=128x128x32";   // AMD
    default: return adapter.info.kind == DeviceInfo::DiscreteGpu ? "units=32" : "units=8";
  }
}

// A file that is damaged, or of another version, counts for nothing.
void applyStored(Tuning& tuning, const std::string& path) {
  const std::string stored = readFile(path, kLargestFile);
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
