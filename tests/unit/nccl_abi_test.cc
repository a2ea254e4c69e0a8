// Stops the build of the tests if library.h disagrees with nccl.h.
#include "config.h"

#if defined(HAVE_NCCL_H) && __has_include(<cuda_fp16.h>)
#include <nccl.h>

#include <cstddef>

#include "gpu/ccl/library.h"
#include "tests/unit/same_abi.h"

#if NCCL_VERSION_CODE >= 21400
namespace convoy::gpu::ccl {

#define CONVOY_COMPARE(call, ...) \
  static_assert(same_abi(decltype(Library::call){}, decltype(&nccl##call){}));
CONVOY_CCL_CALLS(CONVOY_COMPARE)
CONVOY_CCL_STREAM_CALLS(CONVOY_COMPARE)
CONVOY_COMPARE(GetErrorString)
#undef CONVOY_COMPARE

#define CONVOY_SAME(ours, theirs) static_assert(static_cast<int>(ours) == (theirs))
CONVOY_SAME(DataType::i8, ncclInt8);
CONVOY_SAME(DataType::u8, ncclUint8);
CONVOY_SAME(DataType::i32, ncclInt32);
CONVOY_SAME(DataType::u32, ncclUint32);
CONVOY_SAME(DataType::i64, ncclInt64);
CONVOY_SAME(DataType::u64, ncclUint64);
CONVOY_SAME(DataType::f32, ncclFloat32);
CONVOY_SAME(DataType::f64, ncclFloat64);
CONVOY_SAME(RedOp::sum, ncclSum);
CONVOY_SAME(RedOp::prod, ncclProd);
CONVOY_SAME(RedOp::max, ncclMax);
CONVOY_SAME(RedOp::min, ncclMin);
CONVOY_SAME(kInProgress, ncclInProgress);
#undef CONVOY_SAME

constexpr ncclConfig_t kDefaults = NCCL_CONFIG_INITIALIZER;
static_assert(kDefaults.magic == NcclConfig{}.magic);
static_assert(offsetof(ncclConfig_t, version) == offsetof(NcclConfig, version));
static_assert(offsetof(ncclConfig_t, blocking) == offsetof(NcclConfig, blocking));

}  // namespace convoy::gpu::ccl
#endif
#endif
