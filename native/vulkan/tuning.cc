#include "vulkan/tuning.h"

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
    case 0x10de: return "units=64,tile=128x128x16";  // NVIDIA
    case 0x1002: return "units=40,tile=128x64x16";   // AMD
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

}  // namespace

Target targetFor(const Adapter& adapter, const Switches& switches) {
  // Cooperative matrices wait for `scoria bench --tune`, which checks their answers on the device.
  Target target{adapter.limits, adapter.matrixUnit, {.matrices = {}}};
  Tuning& tuning = target.tuning;
  tuning.apply(tableRowOf(adapter));
  if (adapter.multiprocessors > 0) tuning.units = adapter.multiprocessors;
  applyStored(tuning, cacheFile(switches.cacheFolder, adapter.info.name, ".tuning"));
  if (!target.matrixUnit.shape) tuning.matrices = {};
  tuning.apply(switches.tuning);
  require(target.matrixUnit.shape || !tuning.matrices, Status::Unsupported,
          "the tuning asks for cooperative matrices, ", "but ", adapter.info.name, " or this build of Scoria has none");
  tuning.alwaysSplits = switches.alwaysSplits;
  return target;
}

}  // namespace scoria::vulkan
