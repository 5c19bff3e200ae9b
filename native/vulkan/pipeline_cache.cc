#include "vulkan/pipeline_cache.h"

#include "vulkan/files.h"

namespace scoria::vulkan {
namespace {

// Nothing is ever evicted, so a file that has outgrown this is started afresh.
constexpr size_t kLargestFile = 256 << 20;

std::string headerFor(std::string_view data) {
  return text("scoria-vulkan-pipelines 1 ", data.size(), " ", std::hash<std::string_view>()(data), "\n");
}

}  // namespace

std::string sealCache(std::string_view data) { return headerFor(data).append(data); }

std::string_view unsealCache(std::string_view file) {
  const size_t start = file.find('\n') + 1;
  return file.substr(0, start) == headerFor(file.substr(start)) ? file.substr(start) : "";
}

PipelineCache::PipelineCache(Device& device)
    : device_(device),
      path_(cacheFile(device.switches.cacheFolder, device.adapter.info.name, ".pipelines")),
      cache_(load()) {}

Owned<VkPipelineCache> PipelineCache::load() {
  // A copy, because drivers expect aligned data.
  std::string data(unsealCache(os::readFile(path_, kLargestFile)));
  const VkPipelineCacheHeaderVersionOne& ours = device_.adapter.cacheHeader;
  if (!data.starts_with(std::string_view(reinterpret_cast<const char*>(&ours), sizeof ours))) data.clear();
  const VkPipelineCacheCreateInfo request{VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO, nullptr, 0, data.size(),
                                          data.data()};
  return device_.create(device_.vk.vkCreatePipelineCache, device_.vk.vkDestroyPipelineCache, request,
                        "create a pipeline cache");
}

void PipelineCache::saveIfDue() noexcept {
  if (!grown_) return;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  const Clock::time_point start = Clock::now();
  if (!lock || start < nextSave_) return;
  save();
  nextSave_ = start + 100 * (Clock::now() - start);
}

void PipelineCache::save() noexcept {
  if (!grown_.exchange(false) || path_.empty()) return;
  try {
    // Merging keeps what other processes have stored since this one read the file.
    const Owned<VkPipelineCache> merged = load();
    VkPipelineCache ours = cache_;
    const Functions& vk = device_.vk;
    size_t size = 0;
    if (vk.vkMergePipelineCaches(device_.handle, merged, 1, &ours) != VK_SUCCESS) return;
    if (vk.vkGetPipelineCacheData(device_.handle, merged, &size, nullptr) != VK_SUCCESS) return;
    std::string data(size, '\0');
    if (vk.vkGetPipelineCacheData(device_.handle, merged, &size, data.data()) != VK_SUCCESS) return;
    data.resize(size);
    if (const std::string file = sealCache(data); file != os::readFile(path_, kLargestFile))
      os::replaceFile(path_, file);
  } catch (const std::exception&) {
    // The next process compiles the pipelines again.
  }
}

}  // namespace scoria::vulkan
