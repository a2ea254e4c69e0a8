// Tries the plug-in on a real SYCL runtime, with a CPU as the device. scripts/check-intel builds
// it.
#include <gtest/gtest.h>

#include <sycl/sycl.hpp>

#include "gpu/ccl/sycl_plugin.h"

TEST(SyclPlugin, FindsADeviceByItsUuidAndSeesItsWorkEnd) {
  auto uuid = sycl::device(sycl::cpu_selector_v).get_info<sycl::ext::intel::info::device::uuid>();
  void* handle = nullptr;
  uint32_t index = 1;
  ASSERT_STREQ(convoy_sycl_open(uuid.data(), true, &handle, &index), nullptr);
  EXPECT_EQ(index, 0);
  auto& queue = *static_cast<sycl::queue*>(handle);
  EXPECT_TRUE(queue.is_in_order());
  const std::vector<char> from(64 << 20, 7);
  char* to = sycl::malloc_shared<char>(from.size(), queue);
  queue.memcpy(to, from.data(), from.size());
  for (bool idle = false; !idle;) ASSERT_STREQ(convoy_sycl_poll(handle, &idle), nullptr);
  EXPECT_TRUE(std::equal(from.rbegin(), from.rend(), std::reverse_iterator(to + from.size())));
  convoy_sycl_close(handle);

  ++uuid[0];
  EXPECT_STRNE(convoy_sycl_open(uuid.data(), false, &handle, &index), nullptr);
}
