// Tensors that come as blocks, or from a file.
#include "capi/call.h"
#include "runtime/mapping.h"

using namespace scoria;
using namespace scoria::capi;

namespace {

int64_t bytesNeeded(DType dtype, Format format, const Dims& shape) {
  const int64_t count = checkShape(shape);
  if (format == Format::Dense) return count * sizeOf(dtype);
  const BlockSize block = blockOf(format);
  require(block.length > 0 && dtype == DType::F32, Status::Argument, "unknown format ", static_cast<int>(format));
  require(!shape.empty() && shape.back() % block.length == 0, Status::Shape, "the last axis of ", shape,
          " must be a multiple of the format's block of ", block.length);
  return block.bytesOf(count);
}

std::shared_ptr<Storage> copied(const std::shared_ptr<Engine>& engine, const void* data, int64_t bytes, int64_t slack) {
  auto storage = std::make_shared<Storage>(engine, bytes + slack);
  if (bytes > 0) engine->backend->write(storage->address, data, bytes);
  return storage;
}

}  // namespace

int scoria_import(scoria_call* call, int32_t dtype, int32_t format, const int64_t* shape, int64_t rank,
                  const void* data, int64_t bytes, int32_t file, int64_t offset, scoria_tensor* result) {
  return guarded(call, [&] {
    const Session session(*call);
    require(dtype >= 0 && dtype < kDTypeCount, Status::DType, "unknown dtype ", dtype);
    Tensor tensor{nullptr, static_cast<DType>(dtype)};
    const Dims extents(std::span(shape, rank));
    const auto encoding = static_cast<Format>(format);
    const int64_t needed = bytesNeeded(tensor.dtype, encoding, extents);
    require(needed == bytes, Status::Shape, "shape ", extents, " needs ", needed, " bytes, got ", bytes);
    require(session.backend().holds(tensor.dtype), Status::Unsupported, tensor.dtype, " is not supported on ",
            session.backend().device().spec);
    require(session.trace() == nullptr, Status::Argument,
            "a quantised or mapped tensor cannot be made inside a traced function: make it before, and close over it");

    const auto engine = engineOf(*call);
    const int64_t slack = encoding == Format::Dense ? 0 : kEncodedSlack;
    if (file < 0 || bytes == 0) {
      tensor.storage = copied(engine, data, bytes, slack);
    } else {
      const Mapped mapped = (encoding == Format::Dense ? mapPrivate : mapShared)(file, offset, bytes);
      const bool usable = session.backend().device().kind == DeviceInfo::Cpu && offset % 16 == 0;
      tensor.storage = usable ? std::make_shared<Storage>(engine, mapped.memory, mapped.lender)
                              : copied(engine, reinterpret_cast<const void*>(mapped.memory.address), bytes, slack);
    }
    tensor.storage->format = encoding;
    tensor.layout = Layout::dense(extents);
    *result = session.issue(std::move(tensor));
  });
}

int scoria_export(scoria_call* call, scoria_handle handle, void* data, int64_t bytes) {
  return guarded(call, [&] {
    const Session session(*call);
    const Tensor tensor = session.tensor(handle);
    require(session.trace() == nullptr, Status::Argument, "the host cannot read a tensor inside a traced function");
    require(tensor.isEncoded(), Status::Argument, "the tensor is not quantised");
    const int64_t length = blockOf(tensor.format()).length;
    require(tensor.layout.isDense() && tensor.layout.offset % length == 0 && tensor.count() % length == 0,
            Status::Shape, "the view ", tensor.shape(), " is not one run of whole blocks");
    require(bytes == tensor.operand().bytesOf(tensor.count()), Status::Internal,
            "the buffer does not match the tensor");
    ++session.engine().hostWaits;
    if (bytes > 0) session.engine().backend->read(tensor.operand().address(), data, bytes);
  });
}
