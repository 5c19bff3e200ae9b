// All that lowering knows of a device.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace scoria::vulkan {

// The defaults are what every device guarantees.
struct Limits {
  int64_t invocations = 128;
  int64_t sharedBytes = 16384;
};

// The part of a product that a workgroup or a subgroup takes, and the depth that it sums at a time.
struct Tile {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t step = 0;

  explicit operator bool() const { return rows != 0; }
  bool operator==(const Tile&) const = default;
};

// The tiles that each GEMM shader may be given, largest first.
inline constexpr std::array kTiles{Tile{128, 128, 16}, Tile{128, 128, 8}, Tile{128, 64, 16}, Tile{64, 64, 16},
                                   Tile{32, 32, 16}};
inline constexpr std::array kMatrixTiles{Tile{128, 256, 32}, Tile{128, 128, 32}, Tile{64, 64, 32}};

inline constexpr std::array kCoopmat2Tiles{Tile{128, 256, 64}, Tile{128, 128, 64}, Tile{64, 64, 64}};
inline constexpr Tile kOneSubgroupTile{16, 8, 8};
inline constexpr int64_t kCoopmat2GroupSize = 256;

// How much of VK_NV_cooperative_matrix2 a device has. lavapipe lacks matrices that span a workgroup.
enum class Coopmat2 : uint8_t { Absent, OneSubgroup, Whole };

// Cooperative matrices that take one dtype and sum in F32. A device without them has no shape.
struct MatrixSupport {
  Tile shape;
  Coopmat2 coopmat2 = Coopmat2::Absent;
};

struct MatrixUnit {
  MatrixSupport f16;
  MatrixSupport bf16;
  int64_t reservedSharedBytes = 0;  // by the driver, for coopmat2
};

// Choices that bear on speed and on the order of sums, and on nothing else. docs/vulkan.md describes each.
struct Tuning {
  int64_t units = 16;
  Tile tile{64, 64, 16};
  Tile matrices{64, 64, 32};
  Tile coopmat2;
  bool bfloat16 = false;
  bool vectors = true;
  bool lean = false;
  int64_t split = 256;
  int64_t slice = 1 << 26;
  bool alwaysSplits = false;
  bool unrollsMatrices = true;

  // Takes a list such as "units=132,tile=128x64x16". Throws Argument.
  void apply(std::string_view settings);
  // Enough to keep the chip's memory system busy.
  int64_t busyInvocations() const { return units * 1024; }
};

struct Target {
  Limits limits;
  MatrixUnit matrixUnit;
  Tuning tuning;
  int64_t subgroupSize = 0;
};

}  // namespace scoria::vulkan
