#include "os/processor.h"

#include <unistd.h>

#include <array>

#ifdef __APPLE__
#include <sys/sysctl.h>
#else
#include <sys/auxv.h>
#include <sys/syscall.h>
#endif

namespace scoria::os {

#if defined(__APPLE__)

namespace {

// Zeros if the system has no such entry.
template <class Value>
Value systemValue(const char* name) {
  Value value{};
  size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : Value{};
}

}  // namespace

std::string processorName() {
  const auto name = systemValue<std::array<char, 256>>("machdep.cpu.brand_string");
  return name[0] != 0 ? name.data() : "CPU";
}

// The fast cores share theirs in clusters.
int64_t level2CacheBytes() {
  const auto sharers = systemValue<int64_t>("hw.perflevel0.cpusperl2");
  return sharers > 0 ? systemValue<int64_t>("hw.perflevel0.l2cachesize") / sharers : 0;
}

// Every Mac with an Arm processor has them.
bool hasByteDotProducts() { return true; }

#elif defined(__x86_64__)

// Linux refuses if a signal stack is too small for them.
bool permitTiles() {
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

#else

std::string processorName() { return "CPU"; }

int64_t level2CacheBytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  if (const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) return bytes;
#endif
  return 0;
}

#ifdef __aarch64__
bool hasByteDotProducts() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
#endif

#endif

}  // namespace scoria::os
