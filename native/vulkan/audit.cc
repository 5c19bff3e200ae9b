#include "vulkan/audit.h"

#include "vulkan/instrument.h"

namespace scoria::vulkan {
namespace {

// The checks grow with the square of this, and a driver would take minutes over the longest programs.
constexpr size_t kMostWatchedSites = 64;

bool includes(VkFlags flags, VkFlags wanted) { return (flags & wanted) == wanted; }

// A barrier that is any weaker counts for nothing.
bool ordersEverything(const Recorded& barrier) {
  constexpr VkFlags kAuditedStages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  constexpr VkFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  return includes(barrier.earlierStages, kAuditedStages) && includes(barrier.laterStages, kAuditedStages) &&
         includes(barrier.earlierAccesses, kWrites) &&
         includes(barrier.laterAccesses, kWrites | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT);
}

}  // namespace

void BarrierAudit::expectDispatch(const Dispatch& dispatch, uint64_t parameters, uint64_t scratch) {
  Command command{shaderName(dispatch.key.shader), {{parameters, dispatch.parameterBytes(), false}}};
  for (const Site& site : dispatch.sites) {
    const uint64_t base = site.buffer == scratchBuffer() ? scratch : site.buffer->address;
    command.touches.push_back({base + site.reach.begin, site.reach.end - site.reach.begin, site.writes});
  }
  expected_.push_back(std::move(command));
}

void BarrierAudit::expectUpload(uint64_t address, int64_t bytes) {
  expected_.push_back({"an upload", {{address, bytes, true}}});
}

void BarrierAudit::check(std::span<const Recorded> transcript) {
  std::vector<Command> commands = std::exchange(expected_, {});
  const auto isWork = [](const Recorded& recorded) { return recorded.kind != Recorded::Barrier; };
  require(std::ranges::count_if(transcript, isWork) == std::ssize(commands), Status::Internal,
          "Vulkan audit: a submit holds other commands than were announced");
  auto next = commands.begin();
  std::string race;
  for (const Recorded& recorded : transcript) {
    if (isWork(recorded)) {
      for (size_t i = 0; i < unordered_.size() && race.empty(); ++i) race = findRace(unordered_[i], *next);
      unordered_.push_back(std::move(*next++));
    } else if (ordersEverything(recorded)) {
      unordered_.clear();
    }
  }
  require(race.empty(), Status::Internal, "Vulkan audit: ", race, ", with no barrier between them");
}

std::string BarrierAudit::findRace(const Command& earlier, const Command& later) {
  const auto startsIn = [](const Touch& x, const Touch& y) {
    return x.bytes > 0 && y.bytes > 0 && x.address - y.address < static_cast<uint64_t>(y.bytes);
  };
  for (const Touch& first : earlier.touches) {
    for (const Touch& second : later.touches) {
      if (!(first.writes || second.writes) || !(startsIn(first, second) || startsIn(second, first))) continue;
      return text(later.name, second.writes ? " writes" : " reads", " bytes that ", earlier.name,
                  first.writes ? " writes" : " reads");
    }
  }
  return "";
}

AccessAudit::AccessAudit(Device& device) : report_(device, Block::Upload, sizeof(Strays)) {
  std::memset(report_.mapped(), 0, sizeof(Strays));
}

void AccessAudit::watch(Dispatch& dispatch) const {
  if (dispatch.sites.size() > kMostWatchedSites) return;
  std::vector<Site> ranges = dispatch.sites;
  std::erase_if(ranges, [](const Site& site) { return site.reach.end <= site.reach.begin; });
  const auto reads = std::ranges::stable_partition(ranges, &Site::writes);
  dispatch.putLong(report_.address());
  dispatch.key.audit = {static_cast<uint32_t>(dispatch.words.size() - 2), static_cast<uint32_t>(ranges.size()),
                        static_cast<uint32_t>(ranges.size() - reads.size())};
  for (const Site& site : ranges) {
    // As sites that reach nothing, the bounds follow a buffer that moves and cause no barrier.
    for (const int64_t bound : {site.reach.begin, site.reach.end}) {
      dispatch.sites.push_back({.word = dispatch.words.size(), .buffer = site.buffer, .offset = bound});
      dispatch.putLong(0);
    }
  }
}

void AccessAudit::check() {
  const std::lock_guard lock(mutex_);
  Strays strays;
  std::memcpy(&strays, report_.mapped(), sizeof strays);
  if (strays.reader == 0 && strays.writer == 0) return;
  std::memset(report_.mapped(), 0, sizeof strays);
  const bool wrote = strays.writer != 0;
  fail(Status::Internal, "Vulkan audit: ", shaderName(static_cast<Shader>((wrote ? strays.writer : strays.reader) - 1)),
       wrote ? " wrote" : " read", " bytes that its dispatch does not declare");
}

}  // namespace scoria::vulkan
