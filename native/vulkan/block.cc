#include "vulkan/block.h"

#include "vulkan/heaps.h"

namespace scoria::vulkan {
namespace {

constexpr VkMemoryPropertyFlags kCoherent = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags kCached = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

// Best first. A wish for nothing takes any heap.
std::vector<VkMemoryPropertyFlags> wishesFor(Block::Purpose purpose, const Device& device) {
  switch (purpose) {
    case Block::Tensors: break;
    case Block::Parameters: return {kLocal | kCoherent, kCoherent};
    case Block::Upload: return {kCoherent};
    default: return {kCached, kCoherent};
  }
  std::vector wishes{kLocal};
  if (device.adapter.info.kind != DeviceInfo::DiscreteGpu && !device.switches.stagesReads) {
    wishes.insert(wishes.begin(), kLocal | kCoherent | kCached);
  }
  if (usesHostHeap(device.adapter)) wishes.push_back(0);
  return wishes;
}

// The first type of each heap that has one: drivers list plainer and faster types first.
std::vector<uint32_t> findTypes(const VkPhysicalDeviceMemoryProperties& memory, const VkMemoryRequirements& needs,
                                VkMemoryPropertyFlags wish) {
  std::vector<uint32_t> types;
  std::array<bool, VK_MAX_MEMORY_HEAPS> served{};
  for (uint32_t i = 0; i < memory.memoryTypeCount; ++i) {
    const VkMemoryType& type = memory.memoryTypes[i];
    const bool fits = needs.size <= memory.memoryHeaps[type.heapIndex].size;
    const bool plain = (type.propertyFlags & ~(kLocal | kCoherent | kCached)) == 0;
    const bool serves = (needs.memoryTypeBits >> i & 1) != 0 && (type.propertyFlags & wish) == wish && fits && plain;
    if (serves && !std::exchange(served[type.heapIndex], true)) types.push_back(i);
  }
  return types;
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
  VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  for (const VkMemoryPropertyFlags wish : wishesFor(purpose, device_)) {
    for (const uint32_t type : findTypes(device_.adapter.memory, needs, wish)) {
      if (!claim(device_.adapter.memory.memoryTypes[type].heapIndex, needs.size, purpose)) continue;
      result = allocate(type, needs.size);
      if (result == VK_SUCCESS) return wish;
    }
  }
  // Drivers refuse an allocation with many different codes.
  if (result == VK_ERROR_DEVICE_LOST) device_.lose(result, "allocate memory");
  fail(Status::OutOfMemory, "Vulkan could not allocate ", size_, " bytes: ", describe(result));
}

// Some drivers grant more than a heap has left, and then fail a submit or page. A software driver's heap is nominal.
bool Block::claim(uint32_t heap, uint64_t bytes, Purpose purpose) {
  const Adapter& adapter = device_.adapter;
  const uint64_t total = claim_.emplace(device_.heldBytes[heap], bytes).total();
  if (adapter.info.kind == DeviceInfo::Software) return true;
  return total <= adapter.memory.memoryHeaps[heap].size &&
         (purpose != Tensors || bytes <= roomByHeap(device_.vk, adapter)[heap]);
}

VkResult Block::allocate(uint32_t type, uint64_t bytes) {
  const VkMemoryAllocateFlagsInfo flags{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, nullptr,
                                        VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo request{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, bytes, type};
  VkDeviceMemory memory = VK_NULL_HANDLE;
  const VkResult result = device_.vk.vkAllocateMemory(device_.handle, &request, nullptr, &memory);
  if (result != VK_SUCCESS) return result;
  memory_ = {device_.handle, memory, device_.vk.vkFreeMemory};
  const VkMemoryPropertyFlags properties = device_.adapter.memory.memoryTypes[type].propertyFlags;
  coherent_ = (properties & kCoherent) == kCoherent && !device_.switches.stagesReads;
  return result;
}

void Block::invalidate() {
  if (coherent_) return;
  const VkMappedMemoryRange all{VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, nullptr, memory_, 0, VK_WHOLE_SIZE};
  device_.check(device_.vk.vkInvalidateMappedMemoryRanges(device_.handle, 1, &all), "invalidate memory");
}

}  // namespace scoria::vulkan
