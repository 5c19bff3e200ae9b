#include "tests/tile_emulator.h"

#ifdef __x86_64__
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>

#include "base/element.h"

namespace scoria::cpu {
namespace {

struct Tile {
  int rows = 0;
  int bytes = 0;
  std::array<std::array<uint8_t, 64>, 16> data{};

  template <class T>
  T get(int row, int index) const {
    T value;
    std::memcpy(&value, data[row].data() + index * sizeof value, sizeof value);
    return value;
  }
  template <class T>
  void set(int row, int index, T value) {
    std::memcpy(data[row].data() + index * sizeof value, &value, sizeof value);
  }
};

std::array<Tile, 8> tiles;

void demand(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "AMX would fault: %s\n", rule);
  std::abort();
}

Tile& configured(int index) {
  demand(index < 8 && tiles[index].rows > 0, "the tile must be configured");
  return tiles[index];
}

// An instruction with a three-byte VEX prefix, in the map 0F38.
struct Decoded {
  int opcode;
  int prefix;  // 0 for none, then 66, F3 and F2
  int reg;
  int rm;
  int third;
  bool inMemory;
  uint8_t* base = nullptr;
  int64_t index = 0;  // scaled
  int length = 5;

  Decoded(const uint8_t* code, const greg_t* registers)
      : opcode(code[3]),
        prefix(code[2] & 3),
        reg(code[4] >> 3 & 7),
        rm(code[4] & 7),
        third(~code[2] >> 3 & 15),
        inMemory(code[4] < 0xc0) {
    demand(code[0] == 0xc4 && (code[1] & 31) == 2 && (code[2] & 0x84) == 0, "the instruction must be one of AMX");
    if (!inMemory) return;
    constexpr std::array kOrder{REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    int low = rm;
    if (rm == 4) {
      const uint8_t sib = code[length++];
      const int indexed = (sib >> 3 & 7) | (~code[1] >> 3 & 8);
      if (indexed != 4) index = registers[kOrder[indexed]] << (sib >> 6);
      low = sib & 7;
    }
    const int mode = code[4] >> 6;
    demand(mode != 0 || low != 5, "the emulator needs a base register");
    int32_t displacement = mode == 1 ? static_cast<int8_t>(code[length]) : 0;
    if (mode == 2) std::memcpy(&displacement, code + length, sizeof displacement);
    length += mode * mode;
    base = reinterpret_cast<uint8_t*>(registers[kOrder[low | (~code[1] >> 2 & 8)]] + displacement);
  }
};

void configure(const uint8_t* config) {
  demand(config[0] == 1 && std::all_of(config + 1, config + 16, std::logical_not()),
         "palette 1, and no reserved bytes");
  for (int i = 0; i < 16; ++i) {
    const int bytes = config[16 + 2 * i] | config[17 + 2 * i] << 8, rows = config[48 + i];
    demand(rows <= (i < 8 ? 16 : 0) && bytes <= 64 && (rows == 0) == (bytes == 0), "a tile's shape must fit");
    if (i < 8) tiles[i] = {rows, bytes};
  }
}

void multiply(const Decoded& code) {
  Tile& sums = configured(code.reg);
  const Tile &left = configured(code.rm), &right = configured(code.third);
  demand(&sums != &left && &sums != &right && &left != &right, "a product's tiles must differ");
  demand(sums.rows == left.rows && sums.bytes == right.bytes && left.bytes == 4 * right.rows,
         "a product's shapes must agree");
  for (int m = 0; m < sums.rows; ++m) {
    for (int n = 0; n < sums.bytes / 4; ++n) {
      for (int k = 0; code.opcode == 0x5e && k < left.bytes; ++k)
        sums.set(m, n, sums.get<int32_t>(m, n) + left.get<int8_t>(m, k) * right.get<uint8_t>(k / 4, 4 * n + k % 4));
      for (int k = 0; code.opcode == 0x5c && k < left.bytes / 2; ++k)
        sums.set(m, n,
                 sums.get<float>(m, n) + widen(left.get<Brain>(m, k)) * widen(right.get<Brain>(k / 2, 2 * n + k % 2)));
    }
  }
}

void execute(int /*signal*/, siginfo_t* /*info*/, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const Decoded code(reinterpret_cast<const uint8_t*>(registers[REG_RIP]), registers);
  const auto is = [&](int opcode, int prefix) { return code.opcode == opcode && code.prefix == prefix; };
  if (is(0x49, 0) && code.inMemory) {
    configure(code.base + code.index);
  } else if (is(0x49, 0)) {
    tiles = {};
  } else if (is(0x49, 3)) {
    configured(code.reg).data = {};
  } else if (is(0x4b, 3) || is(0x4b, 1) || is(0x4b, 2)) {
    Tile& tile = configured(code.reg);
    for (int row = 0; row < tile.rows; ++row) {
      if (code.prefix != 2) std::memcpy(tile.data[row].data(), code.base + row * code.index, tile.bytes);
      else std::memcpy(code.base + row * code.index, tile.data[row].data(), tile.bytes);
    }
  } else {
    demand(is(0x5e, 2) || is(0x5c, 2), "the emulator has only TDPBSUD and TDPBF16PS");
    multiply(code);
  }
  registers[REG_RIP] += code.length;
}

}  // namespace

TileEmulator::TileEmulator() {
  syscall(SYS_arch_prctl, 0x1023, 18);  // for a processor that has the tiles
  struct sigaction action {};
  action.sa_sigaction = execute;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGILL, &action, nullptr);
}

TileEmulator::~TileEmulator() { std::signal(SIGILL, SIG_DFL); }

}  // namespace scoria::cpu
#endif
