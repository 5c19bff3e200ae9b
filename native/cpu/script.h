#pragma once

#include "cpu/simd/simd.h"
#include "cpu/tiling.h"

namespace scoria::cpu {

// A pointwise program as calls of SIMD primitives on registers of one tile each.
struct Script {
  // A value is computed only as often as it changes.
  enum class Level : uint8_t { Uniform, PerRow, Full };
  enum class Action : uint8_t { Compute, Load, Pick, PickRows, Index, Scalar, Product, Spread, Store, Chain, Skip };

  struct Port {
    const Operand* operand;
    std::byte* data;
    int64_t size;
    int64_t rowStride;
    int64_t colStride;
    Transfer transfer;
  };

  // Defines the value that has the step's position as its number.
  struct Step {
    Action action = Action::Compute;
    Level level = Level::Full;
    bool once = false;     // the same for every tile
    bool inPlace = false;  // a load that may point at the operand instead of copying it
    int16_t port = -1;
    int16_t sink = -1;  // a port into which the value may be computed directly
    std::array<int16_t, 3> args{-1, -1, -1};
    DType type = DType::F32;
    int32_t offset = 0;  // of its register, in bytes
    Primitive primitive = nullptr;
    uint64_t bits = 0;          // a scalar; which product; or the first of a chain's links
    Link::Op link = Link::End;  // what does the same in a chain, if anything
    int16_t chain = -1;         // the last step of the chain that it is part of
  };

  // A link, whose operand is a port if it names one, or else a step's value.
  struct Bond {
    Link::Op op = Link::End;
    int16_t value = -1;
    int16_t port = -1;
  };

  Script(const Simd& simd, const Sweep& sweep, TileAxes axes);
  // Follows the operands to where they now lie. That fails if other ones have come to share an address.
  bool rebind();

  const Simd& simd;
  std::vector<Port> ports;
  std::vector<Step> steps;
  std::vector<int16_t> everyTile;  // the steps that each tile runs
  std::vector<Bond> bonds;
  int result = -1;
  int64_t capacity = 0;  // the most elements in a tile
  int64_t registerBytes = 0;
  int64_t computeSteps = 0;  // that run for every element, outside chains
};

}  // namespace scoria::cpu
