#include "gpu/ccl/library.h"

#include <mutex>

#include "base/library.h"

namespace convoy::gpu::ccl {
namespace {

const char* prefix_of(Kind kind) { return kind == Kind::oneccl ? "oneccl" : "nccl"; }

Attempt<const Library*> open_library(Kind kind) {
  constexpr std::array kFiles = {"libnccl.so.2", "librccl.so.1", "libccl.so.2"};
  const char* file = kFiles[static_cast<size_t>(kind)];
  std::string refusal;
  void* handle = load_library({file}, refusal);
  if (handle == nullptr) return {nullptr, refusal};
  Library library;
  library.kind = kind;
  const auto bind = [&](const char* call, auto& function) {
    const std::string symbol = text(prefix_of(kind), call);
    if (!find_symbol(handle, symbol.c_str(), function) && refusal.empty()) {
      refusal = text(file, " lacks ", symbol);
    }
  };
#define CONVOY_BIND(call, ...) bind(#call, library.call);
  CONVOY_CCL_CALLS(CONVOY_BIND)
  CONVOY_BIND(GetErrorString)
  if (library.has_streams()) {
    CONVOY_CCL_STREAM_CALLS(CONVOY_BIND)
  } else {
    CONVOY_BIND(CommInitRank)
    // Only GPUs need it.
    find_symbol(handle, "onecclSetDevice", library.SetDevice);
  }
#undef CONVOY_BIND
  return {refusal.empty() ? new Library(library) : nullptr, refusal};
}

}  // namespace

const char* name(Kind kind) {
  return std::array{"nccl", "rccl", "oneccl"}[static_cast<size_t>(kind)];
}

std::optional<Reduction> reduction_for(Op op, Type type) {
  constexpr std::array<std::pair<Op, RedOp>, 4> kOps = {{{Op::sum, RedOp::sum},
                                                         {Op::prod, RedOp::prod},
                                                         {Op::max, RedOp::max},
                                                         {Op::min, RedOp::min}}};
  constexpr std::array<std::pair<Type, DataType>, 8> kTypes = {{{Type::i8, DataType::i8},
                                                                {Type::u8, DataType::u8},
                                                                {Type::i32, DataType::i32},
                                                                {Type::u32, DataType::u32},
                                                                {Type::i64, DataType::i64},
                                                                {Type::u64, DataType::u64},
                                                                {Type::f32, DataType::f32},
                                                                {Type::f64, DataType::f64}}};
  for (const auto& [our_op, their_op] : kOps) {
    for (const auto& [our_type, their_type] : kTypes) {
      if (our_op == op && our_type == type) return Reduction{their_type, their_op};
    }
  }
  return std::nullopt;
}

Attempt<const Library*> Library::load(Kind kind) {
  static std::array<std::once_flag, kKinds.size()> tried;
  static std::array<const Attempt<const Library*>*, kKinds.size()> results;
  const auto index = static_cast<size_t>(kind);
  std::call_once(tried[index], [&] { results[index] = new auto(open_library(kind)); });
  return *results[index];
}

std::string Library::version() const {
  int code = 0;
  GetVersion(&code);
  return text(code / 10000, ".", code / 100 % 100, ".", code % 100);
}

bool Library::check(const char* call, int result) const {
  if (result == 0 || (result == kInProgress && has_streams())) return result == 0;
  fail(prefix_of(kind), call, " gave '", GetErrorString(result), "' (",
       has_streams() ? "NCCL_DEBUG=WARN" : "CCL_LOG_LEVEL=info", " shows more)");
}

}  // namespace convoy::gpu::ccl
