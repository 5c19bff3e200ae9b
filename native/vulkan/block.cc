#include "vulkan/block.h"

namespace scoria::vulkan {
namespace {

constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kCoherent = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags kCached = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

// Best first. Every device has the last.
std::vector<VkMemoryPropertyFlags> wishesFor(Block::Purpose purpose, bool isUnified) {
  if (purpose == Block::Tensors && isUnified) return {kLocal | kCoherent | kCached, kLocal};
  switch (purpose) {
    case Block::Tensors: return {kLocal};
    case Block::Parameters: return {kLocal | kCoherent, kCoherent};
    case Block::Upload: return {kCoherent};
    default: return {kCached, kCoherent};
  }
}

// Drivers list plainer and faster types first.
std::optional<uint32_t> findType(const VkPhysicalDeviceMemoryProperties& memory, const VkMemoryRequirements& needs,
                                 VkMemoryPropertyFlags wish) {
  for (uint32_t i = 0; i < memory.memoryTypeCount; ++i) {
    const VkMemoryType& type = memory.memoryTypes[i];
    const bool fits = needs.size <= memory.memoryHeaps[type.heapIndex].size;
    const bool plain = (type.propertyFlags & ~(kLocal | kCoherent | kCached)) == 0;
    if ((needs.memoryTypeBits >> i & 1) != 0 && (type.propertyFlags & wish) == wish && fits && plain) return i;
  }
  return std::nullopt;
}

}  // namespace

Block::Block(Device& device, Purpose purpose, int64_t bytes) : device_(device), size_(bytes) {
  const Functions& vk = device.vk;
  require(static_cast<uint64_t>(bytes) <= device.adapter.largestAllocation, Status::OutOfMemory, bytes,
          " bytes are more than the device allows in one allocation, ", device.adapter.largestAllocation);
  const VkBufferCreateInfo request{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                   .size = static_cast<VkDeviceSize>(bytes),
                                   .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                            VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                            VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
  buffer_ = device.create(vk.vkCreateBuffer, vk.vkDestroyBuffer, request, "create a buffer");
  const VkMemoryPropertyFlags wish = allocateFor(purpose);
  device.check(vk.vkBindBufferMemory(device.handle, buffer_, memory_, 0), "bind memory");

  const VkBufferDeviceAddressInfo query{VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr, buffer_};
  address_ = vk.vkGetBufferDeviceAddress(device.handle, &query);
  if ((wish & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT) != 0) {
    device.check(vk.vkMapMemory(device.handle, memory_, 0, VK_WHOLE_SIZE, 0, &mapped_), "map memory");
  }
}

VkMemoryPropertyFlags Block::allocateFor(Purpose purpose) {
  const Functions& vk = device_.vk;
  VkMemoryRequirements needs;
  vk.vkGetBufferMemoryRequirements(device_.handle, buffer_, &needs);
  const VkMemoryAllocateFlagsInfo flags{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, nullptr,
                                        VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  const bool isUnified = device_.adapter.info.kind != DeviceInfo::DiscreteGpu && !device_.switches.stagesReads;
  for (const VkMemoryPropertyFlags wish : wishesFor(purpose, isUnified)) {
    const std::optional<uint32_t> type = findType(device_.adapter.memory, needs, wish);
    if (!type) continue;
    // Some drivers grant more than a heap holds, and then fail a submit. A software driver's heap is nominal.
    const Adapter& adapter = device_.adapter;
    const uint32_t heap = adapter.memory.memoryTypes[*type].heapIndex;
    const uint64_t total = claim_.emplace(device_.heldBytes[heap], needs.size).total();
    if (total > adapter.memory.memoryHeaps[heap].size && adapter.info.kind != DeviceInfo::Software) continue;
    const VkMemoryAllocateInfo request{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size, *type};
    VkDeviceMemory memory = VK_NULL_HANDLE;
    result = vk.vkAllocateMemory(device_.handle, &request, nullptr, &memory);
    if (result != VK_SUCCESS) continue;
    memory_ = {device_.handle, memory, vk.vkFreeMemory};
    coherent_ =
        (adapter.memory.memoryTypes[*type].propertyFlags & kCoherent) == kCoherent && !device_.switches.stagesReads;
    return wish;
  }
  // Drivers refuse an allocation with many different codes.
  if (result == VK_ERROR_DEVICE_LOST) device_.lose(result, "allocate memory");
  fail(Status::OutOfMemory, "Vulkan could not allocate ", size_, " bytes: ", describe(result));
}

void Block::invalidate() {
  if (coherent_) return;
  const VkMappedMemoryRange all{VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, nullptr, memory_, 0, VK_WHOLE_SIZE};
  device_.check(device_.vk.vkInvalidateMappedMemoryRanges(device_.handle, 1, &all), "invalidate memory");
}

}  // namespace scoria::vulkan
