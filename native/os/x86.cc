// What an x86 processor says of itself, which is the same on every system and needs no /proc.
#ifdef __x86_64__

#include <cpuid.h>

#include <array>

#include "os/processor.h"

namespace scoria::os {
namespace {

// Zeros if the processor has no such leaf.
std::array<unsigned, 4> cpuidLeaf(unsigned leaf, unsigned part = 0) {
  std::array<unsigned, 4> words{};
  __get_cpuid_count(leaf, part, words.data(), &words[1], &words[2], &words[3]);
  return words;
}

}  // namespace

std::string processorName() {
  const std::array brand{cpuidLeaf(0x80000002), cpuidLeaf(0x80000003), cpuidLeaf(0x80000004), decltype(cpuidLeaf(0)){}};
  std::string name = reinterpret_cast<const char*>(brand.data());
  name.erase(0, name.find_first_not_of(' '));
  name.erase(name.find_last_not_of(' ') + 1);
  return name.empty() ? "CPU" : name;
}

// Leaf 4 is Intel's, whose virtual machines misreport AMD's leaf.
int64_t level2CacheBytes() {
  for (unsigned cache = 0; cache < 8; ++cache) {
    const auto [kind, geometry, lastSet, flags] = cpuidLeaf(4, cache);
    if ((kind & 31) == 0) break;
    if ((kind >> 5 & 7) != 2) continue;
    return (int64_t{lastSet} + 1) * ((geometry >> 22) + 1) * ((geometry >> 12 & 1023) + 1) * ((geometry & 4095) + 1);
  }
  return int64_t{cpuidLeaf(0x80000006)[2] >> 16} << 10;
}

}  // namespace scoria::os

#endif
