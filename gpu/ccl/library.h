// NCCL, RCCL and oneCCL, which have one API under two prefixes. It is declared here, so that Convoy
// builds without any of them; nccl_abi.cc compares it with nccl.h where there is one.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "base/error.h"
#include "gpu/context.h"
#include "gpu/kernel.h"

namespace convoy::gpu::ccl {

inline constexpr std::array kKinds = {Kind::nccl, Kind::rccl, Kind::oneccl};
// As users write it.
const char* name(Kind kind);
constexpr bool takes_host_memory(Kind kind) { return kind == Kind::oneccl; }

enum class DataType : int { i8, u8, i32, u32, i64, u64, f32 = 7, f64 };
enum class RedOp : int { sum, prod, max, min };

struct Reduction {
  DataType type;
  RedOp op;
};
// Nothing if the libraries lack it.
std::optional<Reduction> reduction_for(Op op, Type type);

constexpr int kInProgress = 7;  // in NCCL and RCCL
using NcclId = std::array<char, 128>;
using Id = std::array<char, 4096>;  // oneCCL's; the others use the start

// The first version of NCCL's struct. Later libraries read as much as `size` says.
struct NcclConfig {
  size_t size = sizeof(NcclConfig);
  unsigned magic = 0xcafebeef;
  unsigned version = 21400;
  int blocking = 0;
  int later = INT32_MIN;  // padding then, and an unset field since
};

// clang-format off
#define CONVOY_CCL_CALLS(X) \
  X(GetVersion, int*) X(GetUniqueId, void*) X(CommDestroy, Handle) \
  X(AllReduce, const void*, void*, size_t, DataType, RedOp, Handle, Handle) \
  X(Reduce, const void*, void*, size_t, DataType, RedOp, int, Handle, Handle) \
  X(ReduceScatter, const void*, void*, size_t, DataType, RedOp, Handle, Handle) \
  X(Broadcast, const void*, void*, size_t, DataType, int, Handle, Handle) \
  X(AllGather, const void*, void*, size_t, DataType, Handle, Handle)
// oneCCL lacks some of these, and on CPUs it finishes each call before it returns.
#define CONVOY_CCL_STREAM_CALLS(X) \
  X(CommInitRankConfig, Handle*, int, NcclId, int, NcclConfig*) \
  X(CommGetAsyncError, Handle, int*) X(CommFinalize, Handle) X(CommAbort, Handle) \
  X(GroupStart) X(GroupEnd) X(Send, const void*, size_t, DataType, int, Handle, Handle) \
  X(Recv, void*, size_t, DataType, int, Handle, Handle)
// clang-format on

// The entry points of one library, which is never unloaded.
struct Library {
  // Tries once in a process.
  static Attempt<const Library*> load(Kind kind);

  Kind kind{};
#define CONVOY_MEMBER(call, ...) int (*call)(__VA_ARGS__) = nullptr;  // NOLINT
  CONVOY_CCL_CALLS(CONVOY_MEMBER)
  CONVOY_CCL_STREAM_CALLS(CONVOY_MEMBER)
#undef CONVOY_MEMBER
  int (*CommInitRank)(Handle*, size_t, Id, int) = nullptr;  // these two are oneCCL's
  int (*SetDevice)(uint32_t) = nullptr;
  const char* (*GetErrorString)(int) = nullptr;

  bool has_streams() const { return kind != Kind::oneccl; }
  std::string version() const;
  // Throws an Error unless the call has succeeded or is in progress. Returns whether it is over.
  bool check(const char* call, int result) const;
};

}  // namespace convoy::gpu::ccl
