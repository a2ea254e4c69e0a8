#pragma once

#include "gpu/ccl/library.h"
#include "gpu/ccl/sycl_plugin.h"
#include "gpu/device.h"

namespace convoy::gpu::ccl {

// What oneCCL takes as the stream of a call on a GPU. Failures throw an Error.
class SyclQueue {
 public:
  // Null unless that is the case. It also tells the library which device this thread uses.
  static std::unique_ptr<SyclQueue> open_for(const Library& library, const Device* device,
                                             bool urgent);
  ~SyclQueue();
  SyclQueue(const SyclQueue&) = delete;
  SyclQueue& operator=(const SyclQueue&) = delete;

  Handle handle() const { return handle_; }
  bool is_idle() const;

 private:
  SyclQueue() = default;

  Handle handle_ = nullptr;
  decltype(&convoy_sycl_poll) poll_ = nullptr;
  decltype(&convoy_sycl_close) close_ = nullptr;
};

}  // namespace convoy::gpu::ccl
