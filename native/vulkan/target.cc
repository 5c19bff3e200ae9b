#include "vulkan/target.h"

#include <span>

#include "base/error.h"
#include "vulkan/switches.h"

namespace scoria::vulkan {
namespace {

std::string trimmed(std::string_view words) {
  constexpr const char* kSpace = " \t\r\n";
  const size_t first = words.find_first_not_of(kSpace);
  return first == words.npos ? "" : std::string(words.substr(first, words.find_last_not_of(kSpace) + 1 - first));
}

int64_t countIn(const std::string& name, const std::string& value, int64_t least, int64_t most) {
  const std::optional<uint32_t> count = parseCount(value);
  require(count && *count >= least && *count <= most, Status::Argument, "the tuning's ", name, " must be from ", least,
          " to ", most, ", got \"", value, "\"");
  return *count;
}

Tile tileAmong(const std::string& name, const std::string& value, std::span<const Tile> tiles) {
  std::string choices;
  for (const Tile& tile : tiles) {
    const std::string spelled = text(tile.rows, "x", tile.columns, "x", tile.step);
    if (spelled == value) return tile;
    choices += " " + spelled;
  }
  fail(Status::Argument, "the tuning's ", name, " must be one of", choices, ", got \"", value, "\"");
}

}  // namespace

void Tuning::apply(std::string_view settings) {
  while (!settings.empty()) {
    const std::string setting = trimmed(settings.substr(0, settings.find(',')));
    settings.remove_prefix(std::min(settings.find(','), settings.size() - 1) + 1);
    if (setting.empty()) continue;
    const size_t equals = setting.find('=');
    const std::string name = trimmed(setting.substr(0, equals));
    const std::string value = equals == setting.npos ? "" : trimmed(setting.substr(equals + 1));
    if (name == "units") units = countIn(name, value, 1, 4096);
    else if (name == "tile") tile = tileAmong(name, value, kTiles);
    else if (name == "matrices") matrices = value == "off" ? Tile{} : tileAmong(name, value, kMatrixTiles);
    else if (name == "coopmat2") coopmat2 = value == "off" ? Tile{} : tileAmong(name, value, kCoopmat2Tiles);
    else if (name == "bfloat16") bfloat16 = countIn(name, value, 0, 1) != 0;
    else if (name == "vectors") vectors = countIn(name, value, 0, 1) != 0;
    else if (name == "lean") lean = countIn(name, value, 0, 1) != 0;
    else if (name == "split") split = countIn(name, value, 32, 16384);
    else if (name == "slice") slice = countIn(name, value, 1024, INT32_MAX);
    else fail(Status::Argument, "the tuning has no setting \"", name, "\"");
  }
}

}  // namespace scoria::vulkan
