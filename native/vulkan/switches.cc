#include "vulkan/switches.h"

#include <charconv>

#include "base/error.h"
#include "os/environment.h"

namespace scoria::vulkan {
namespace {

using os::variable;

bool isOn(const char* name, const char* on) {
  const std::string value = variable(name);
  require(value.empty() || value == "0" || value == on, Status::Argument, name, " must be ", on, ", 0 or unset, got \"",
          value, "\"");
  return value == on;
}

std::string findCacheFolder() {
  if (const std::string chosen = variable("SCORIA_VULKAN_CACHE"); !chosen.empty()) return chosen == "off" ? "" : chosen;
  const std::string caches = os::userCacheFolder();
  return caches.empty() ? "" : caches + "/scoria/vulkan";
}

void readFault(Switches& switches) {
  const std::string fault = variable("SCORIA_VULKAN_FAULT");
  if (fault.empty()) return;
  const uint32_t count = parseCount(fault.substr(fault.find(':') + 1)).value_or(0);
  if (fault.starts_with("submit:")) switches.failingSubmit = count;
  if (fault.starts_with("lost:")) switches.losingSubmit = count;
  if (fault.starts_with("barrier:")) switches.droppedBarrier = count;
  require(switches.failingSubmit + switches.losingSubmit + switches.droppedBarrier > 0, Status::Argument,
          "SCORIA_VULKAN_FAULT must be submit:N, lost:N or barrier:N with N from 1, got \"", fault, "\"");
}

}  // namespace

Switches Switches::fromEnvironment() {
  Switches switches{
      .validates = isOn("SCORIA_VULKAN_VALIDATE", "1"),
      .auditsAccesses = isOn("SCORIA_VULKAN_AUDIT", "1"),
      .alwaysBars = isOn("SCORIA_VULKAN_BARRIERS", "all"),
      .clampsLimits = isOn("SCORIA_VULKAN_LIMITS", "minimum"),
      .stagesReads = isOn("SCORIA_VULKAN_MEMORY", "discrete"),
      .alwaysSplits = isOn("SCORIA_VULKAN_SPLIT", "always"),
      .tuning = variable("SCORIA_VULKAN_TUNING"),
      .cacheFolder = findCacheFolder(),
      .statisticsFile = variable("SCORIA_VULKAN_STATISTICS"),
  };
  readFault(switches);
  return switches;
}

std::optional<uint32_t> parseCount(std::string_view digits) {
  uint32_t count = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), count);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(count) : std::nullopt;
}

}  // namespace scoria::vulkan
