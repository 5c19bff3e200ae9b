#pragma once

namespace scoria::cpu {

// Makes AMX usable on this thread while it lasts. Where the processor has none, each of its instructions faults, and is
// then decoded and carried out as Intel's manual describes it. A misuse that would fault on hardware aborts.
class TileEmulator {
 public:
  TileEmulator();
  TileEmulator(const TileEmulator&) = delete;
  TileEmulator& operator=(const TileEmulator&) = delete;
  ~TileEmulator();
};

}  // namespace scoria::cpu
