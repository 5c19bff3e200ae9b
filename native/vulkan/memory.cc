#include "vulkan/memory.h"

namespace scoria::vulkan {
namespace {

constexpr int64_t kAlignment = 256;
constexpr int64_t kBlockBytes = 64 << 20;

// A large allocation gets a block of its own, so that freeing it always gives the memory back. So does a small one on a
// device that is nearly full.
std::shared_ptr<Block> blockFor(Device& device, int64_t bytes) {
  try {
    if (bytes <= kBlockBytes / 2) return std::make_shared<Block>(device, Block::Tensors, kBlockBytes);
  } catch (const Error& error) {
    if (error.status() != Status::OutOfMemory) throw;
  }
  return std::make_shared<Block>(device, Block::Tensors, bytes);
}

}  // namespace

uint64_t Memory::allocate(int64_t bytes) {
  const int64_t size = roundUp(std::max<int64_t>(bytes, 1), kAlignment);
  const std::lock_guard lock(mutex_);
  const auto claim = [&](uint64_t address) {
    sizes_[address] = size;
    return address;
  };
  for (auto& [address, region] : regions_) {
    if (const auto offset = region.unused.take(size)) return claim(address + *offset);
  }
  const std::shared_ptr<Block> block = blockFor(device_, size);
  Region& region = regions_.emplace(block->address(), Region{block, FreeList(block->size())}).first->second;
  return claim(block->address() + *region.unused.take(size));
}

std::shared_ptr<Block> Memory::free(uint64_t address) {
  const std::lock_guard lock(mutex_);
  const auto live = sizes_.find(address);
  if (live == sizes_.end()) return nullptr;
  const auto region = regionOf(address);
  region->second.unused.give(static_cast<int64_t>(address - region->first), live->second);
  sizes_.erase(live);
  return region->second.unused.allFree() ? regions_.extract(region).mapped().block : nullptr;
}

Place Memory::locate(uint64_t address, int64_t bytes) {
  const std::lock_guard lock(mutex_);
  const Block& block = *regionOf(address)->second.block;
  const uint64_t offset = address - block.address();
  require(offset + bytes <= static_cast<uint64_t>(block.size()), Status::Internal, "a copy runs past its allocation");
  return Place{block.buffer(), 0, block.address(), block.mapped()}.after(static_cast<int64_t>(offset));
}

Memory::Regions::iterator Memory::regionOf(uint64_t address) {
  const auto after = regions_.upper_bound(address);
  require(after != regions_.begin(), Status::Internal, "an address lies outside the device's memory");
  return std::prev(after);
}

}  // namespace scoria::vulkan
