// Holds Convoy's declarations of HIP to the header that is installed.
#include <gtest/gtest.h>
#include <hip/hip_runtime_api.h>
#include <hsa/hsa_ext_amd.h>

#include <cstddef>
#include <type_traits>

#include "gpu/hip/hsa.h"
#include "gpu/hip/runtime.h"
#include "tests/unit/same_abi.h"

namespace convoy::gpu::hip {
namespace {

// Where the header adds templates of the same name, this picks the plain function.
template <class Result, class... Arguments>
constexpr auto plain(Result (*function)(Arguments...)) {
  return function;
}

#define CONVOY_COMPARE(call, ...) \
  EXPECT_TRUE(same_abi(Runtime{}.call, decltype(plain(&::call)){})) << #call;

TEST(HipHeader, HasTheFunctionsThatConvoyDeclares) {
  // The templates keep these from being deduced.
  static_assert(std::is_pointer_v<decltype(static_cast<hipError_t (*)(void**, size_t, unsigned)>(
                    &::hipMallocManaged))>);
  static_assert(std::is_pointer_v<decltype(static_cast<hipError_t (*)(void**, size_t, unsigned)>(
                    &::hipHostMalloc))>);
#define hipMallocManaged hipExtMallocWithFlags
#define hipHostMalloc hipExtMallocWithFlags
  CONVOY_HIP_CALLS(CONVOY_COMPARE)
#undef hipMallocManaged
#undef hipHostMalloc
}

TEST(HipHeader, HasTheNumbersThatConvoyDeclares) {
  EXPECT_EQ(kNotReady, hipErrorNotReady);
  EXPECT_EQ(kPeerAccessAlreadyEnabled, hipErrorPeerAccessAlreadyEnabled);
  EXPECT_EQ(kOutOfMemory, hipErrorOutOfMemory);
  EXPECT_EQ(kBufferId, HIP_POINTER_ATTRIBUTE_BUFFER_ID);

  EXPECT_EQ(kCopyByAddress, hipMemcpyDefault);
  EXPECT_EQ(kMultiprocessors, hipDeviceAttributeMultiprocessorCount);
#if HIP_VERSION >= 50400000
  EXPECT_EQ(kWallClockKilohertz, hipDeviceAttributeWallClockRate);
#endif
  EXPECT_EQ(kLastSpecialStream, reinterpret_cast<uintptr_t>(hipStreamPerThread));
  EXPECT_EQ(hipStreamCaptureStatusNone, 0);
  EXPECT_EQ(kThreadLocalCapture, hipStreamCaptureModeThreadLocal);
  EXPECT_EQ(kRelaxedCapture, hipStreamCaptureModeRelaxed);
  EXPECT_EQ(kAttachGlobal, hipMemAttachGlobal);
  EXPECT_EQ(kNonBlocking, hipStreamNonBlocking);
  EXPECT_EQ(kPortableAndMapped, hipHostRegisterPortable | hipHostRegisterMapped);
  EXPECT_EQ(kUntimedAndReleasedToSystem, hipEventDisableTiming | hipEventReleaseToSystem);
  EXPECT_EQ(kFineGrained, hipDeviceMallocFinegrained);
  EXPECT_EQ(offsetof(PointerAttributes, device), offsetof(hipPointerAttribute_t, device));
  EXPECT_EQ(offsetof(PointerAttributes, managed), offsetof(hipPointerAttribute_t, isManaged));
  EXPECT_EQ(sizeof(PointerAttributes), sizeof(hipPointerAttribute_t));
  EXPECT_EQ(HIP_VERSION_MAJOR >= 6 ? kTargetInNewProperties : kTargetInOldProperties,
            offsetof(hipDeviceProp_t, gcnArchName));
  for (const hipError_t sticky : {hipErrorECCNotCorrectable, hipErrorIllegalAddress,
                                  hipErrorLaunchTimeOut, hipErrorAssert, hipErrorLaunchFailure}) {
    EXPECT_TRUE(is_sticky(sticky));
  }
}

TEST(HsaHeader, HasWhatConvoyDeclares) {
  EXPECT_EQ(Hsa::kNotInitialised, HSA_STATUS_ERROR_NOT_INITIALIZED);
  EXPECT_EQ(Hsa::kAgentKind, HSA_AGENT_INFO_DEVICE);
  EXPECT_EQ(Hsa::kGpuAgent, HSA_DEVICE_TYPE_GPU);
  EXPECT_EQ(Hsa::kAgentBusDeviceFunction, HSA_AMD_AGENT_INFO_BDFID);
  EXPECT_EQ(Hsa::kAgentDomain, HSA_AMD_AGENT_INFO_DOMAIN);
  EXPECT_EQ(HsaPointerInfo::kAllocated, HSA_EXT_POINTER_TYPE_HSA);
  EXPECT_EQ(HsaPointerInfo::kLocked, HSA_EXT_POINTER_TYPE_LOCKED);
  EXPECT_EQ(offsetof(HsaPointerInfo, base), offsetof(hsa_amd_pointer_info_t, agentBaseAddress));
  EXPECT_EQ(offsetof(HsaPointerInfo, bytes), offsetof(hsa_amd_pointer_info_t, sizeInBytes));
  EXPECT_EQ(offsetof(HsaPointerInfo, owner), offsetof(hsa_amd_pointer_info_t, agentOwner));
}

}  // namespace
}  // namespace convoy::gpu::hip
