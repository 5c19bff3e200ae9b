#include "vulkan/replay.h"

namespace scoria::vulkan {

RecordedReplay::RecordedReplay(Context& context, std::span<const Kernel> kernels, Allocator& allocator,
                               std::atomic<int64_t>& dispatches)
    : context_(context),
      allocator_(allocator),
      dispatches_(dispatches),
      compiled_(context.compile(kernels, Pipelines::User::Plan)) {
  int64_t bytes = 0;
  for (const Dispatch& dispatch : compiled_.dispatches) bytes += dispatch.parameterBytes();
  staged_.resize(bytes);
  parameters_ = context.allocate(bytes);
}

RecordedReplay::~RecordedReplay() {
  context_.stream.retire(pool_);
  context_.free(parameters_);
  compiled_.pipelines.clear();
  context_.trimPipelines();
}

void RecordedReplay::run(Cancel cancel) {
  cancel.check();
  const Scratch scratch(allocator_, compiled_.scratchBytes);
  if (pool_ == nullptr) record(scratch.address());
  uploadParameters(scratch.address(), cancel);
  std::span<const Dispatch> rest = compiled_.dispatches;
  uint64_t parameters = parameters_;
  for (const Commands& segment : segments_) {
    cancel.check();
    const std::span<const Dispatch> held = rest.first(segment.load().commands);
    context_.stream.execute(segment, held, parameters, scratch.address(), cancel);
    for (const Dispatch& dispatch : held) parameters += dispatch.parameterBytes();
    rest = rest.subspan(segment.load().commands);
    dispatches_ += segment.load().commands;
  }
}

// The barriers hold for every run, because buffers that move never come to share bytes with a written one.
void RecordedReplay::record(uint64_t scratch) {
  Device& device = context_.device;
  const VkCommandBufferInheritanceInfo nothing{VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
  const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                       VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT, &nothing};
  auto pool = std::make_shared<CommandPool>(device);
  const Load most = mostPerSubmit(context_.target.tuning);
  std::vector<Commands> segments;
  uint64_t parameters = parameters_;
  for (size_t i = 0; i < compiled_.dispatches.size();) {
    Commands& segment = segments.emplace_back(device, pool->allocate(VK_COMMAND_BUFFER_LEVEL_SECONDARY));
    device.check(device.vk.vkBeginCommandBuffer(segment.buffer(), &begin), "begin a command buffer");
    for (; i < compiled_.dispatches.size(); ++i) {
      const Dispatch& dispatch = compiled_.dispatches[i];
      if (!segment.load().hasRoomFor(loadOf(dispatch), most)) break;
      segment.dispatch(dispatch, compiled_.pipelines[i]->handle(), context_.pipelines.layout(), parameters, scratch);
      parameters += dispatch.parameterBytes();
    }
    device.check(device.vk.vkEndCommandBuffer(segment.buffer()), "record a command buffer");
  }
  pool_ = std::move(pool);
  segments_ = std::move(segments);
}

void RecordedReplay::uploadParameters(uint64_t scratch, Cancel cancel) {
  std::byte* next = staged_.data();
  for (const Dispatch& dispatch : compiled_.dispatches) {
    dispatch.writeParameters(next, scratch);
    next += dispatch.parameterBytes();
  }
  if (staged_ == uploaded_) return;
  // An upload that fails may have been half done.
  uploaded_.clear();
  const int64_t bytes = std::ssize(staged_);
  context_.stream.write(context_.memory.locate(parameters_, bytes), staged_.data(), bytes, cancel);
  uploaded_ = staged_;
}

}  // namespace scoria::vulkan
