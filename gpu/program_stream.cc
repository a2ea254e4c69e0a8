#include "gpu/program_stream.h"

#include "base/settings.h"
#include "gpu/device.h"

namespace convoy::gpu {

bool ProgramStream::is_none() const {
  return kind_ == Kind::usual ? settings().stream == StreamChoice::none : kind_ == Kind::none;
}

Handle ProgramStream::handle_for(const Device& device) const {
  const bool is_per_thread = kind_ == Kind::per_thread && device.vendor() != Vendor::level_zero;
  return owner_ != nullptr || is_per_thread ? handle_ : device.context().default_stream();
}

bool ProgramStream::is_capturing() const {
  if (owner_ == nullptr) return false;
  if (!owner_->alive()) fail("the stream of convoy_stream has gone with a reset of its GPU");
  bool capturing = false;
  owner_->require(&Context::is_capturing, handle_, capturing);
  return capturing;
}

}  // namespace convoy::gpu
