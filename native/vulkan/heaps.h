// Which of a device's memory may be used, and how much of it is left.
#pragma once

#include "vulkan/adapter.h"

namespace scoria::vulkan {

inline constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;

// What this process may still take from each heap. A driver with VK_EXT_memory_budget allows for other programs.
std::array<uint64_t, VK_MAX_MEMORY_HEAPS> roomByHeap(const Functions& vk, const Adapter& adapter);

// An integrated chip reaches the host's heap as fast as its own. A discrete one would crawl, so it is never given that.
inline bool usesHostHeap(const Adapter& adapter) { return adapter.info.kind == DeviceInfo::IntegratedGpu; }

// In all heaps that tensors may use. Without a budget, nothing that is in use is deducted.
int64_t roomForTensors(const Functions& vk, const Adapter& adapter);

}  // namespace scoria::vulkan
