#include "vulkan/heaps.h"

namespace scoria::vulkan {

std::array<uint64_t, VK_MAX_MEMORY_HEAPS> roomByHeap(const Functions& vk, const Adapter& adapter) {
  VkPhysicalDeviceMemoryBudgetPropertiesEXT now{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, &now};
  if (adapter.hasBudget) vk.vkGetPhysicalDeviceMemoryProperties2(adapter.handle, &all);
  std::array<uint64_t, VK_MAX_MEMORY_HEAPS> room{};
  for (uint32_t i = 0; i < adapter.memory.memoryHeapCount; ++i) {
    room[i] = adapter.hasBudget ? now.heapBudget[i] - std::min(now.heapUsage[i], now.heapBudget[i])
                                : adapter.memory.memoryHeaps[i].size;
  }
  return room;
}

int64_t roomForTensors(const Functions& vk, const Adapter& adapter) {
  const auto room = roomByHeap(vk, adapter);
  uint64_t total = 0;
  for (uint32_t i = 0; i < adapter.memory.memoryHeapCount; ++i) {
    if (usesHostHeap(adapter)) total += room[i];
    // A discrete GPU's second local heap may be a window on its first.
    else if ((adapter.memory.memoryHeaps[i].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0)
      total = std::max(total, room[i]);
  }
  return static_cast<int64_t>(total);
}

}  // namespace scoria::vulkan
