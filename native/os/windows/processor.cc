#include "os/processor.h"

#include "os/windows/win32.h"

namespace scoria::os {

// Windows grants the registers at their first use, if it knows how to save them.
bool permitTiles() {
  constexpr DWORD64 kTileConfigAndData = 3 << 17;
  return (GetEnabledXStateFeatures() & kTileConfigAndData) == kTileConfigAndData;
}

}  // namespace scoria::os
