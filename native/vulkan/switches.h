#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace scoria::vulkan {

// The SCORIA_VULKAN_ variables, which docs/vulkan.md describes.
struct Switches {
  // Throws Argument for a value that means nothing.
  static Switches fromEnvironment();

  bool auditsBarriers() const { return validates || auditsAccesses; }

  bool validates = false;
  bool auditsAccesses = false;
  bool alwaysBars = false;
  bool clampsLimits = false;
  bool stagesReads = false;
  bool alwaysSplits = false;
  std::string tuning;
  std::string cacheFolder;  // empty for none
  std::string statisticsFile;
  // These count from 1, so 0 is none.
  uint64_t failingSubmit = 0;
  uint64_t losingSubmit = 0;
  uint64_t droppedBarrier = 0;
};

// A whole number in decimal digits, with nothing round it.
std::optional<uint32_t> parseCount(std::string_view digits);

}  // namespace scoria::vulkan
