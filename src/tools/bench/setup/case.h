// What one measurement is of.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "coll/collective.h"

namespace convoy::bench {

enum class Form : uint8_t { blocking, nonblocking, persistent, queued, graph };
constexpr std::array kFormNames = {"blocking", "nonblocking", "persistent", "queued", "graph"};

enum class Type : uint8_t { float32, float64, float16, bfloat16, int8, uint8, int32, int64 };
constexpr std::array kTypeNames = {"float32", "float64", "float16", "bfloat16",
                                   "int8",    "uint8",   "int32",   "int64"};

enum class Memory : uint8_t { host, pinned, device, managed };
constexpr std::array kMemoryNames = {"host", "pinned", "device", "managed"};

constexpr const char* name(Form form) { return kFormNames[static_cast<size_t>(form)]; }
constexpr const char* name(Type type) { return kTypeNames[static_cast<size_t>(type)]; }
constexpr const char* name(Memory memory) { return kMemoryNames[static_cast<size_t>(memory)]; }

constexpr bool has_request(Form form) {
  return form == Form::nonblocking || form == Form::persistent;
}
constexpr bool is_in_stream(Form form) { return form >= Form::queued; }
constexpr bool is_half(Type type) { return type == Type::float16 || type == Type::bfloat16; }
constexpr bool on_gpu(Memory memory) { return memory >= Memory::device; }

struct Case {
  coll::Collective collective;
  Form form;
  Type type;
  Memory memory;
  uint64_t bytes;  // of a rank's larger buffer
};

// Such as "blocking, float32, host memory".
inline std::string describe_kind(const Case& what) {
  return std::string(name(what.form)) + ", " + name(what.type) + ", " + name(what.memory) +
         " memory";
}

// Whether two cases differ at most in size.
constexpr bool same_series(const Case& a, const Case& b) {
  return a.collective == b.collective && a.form == b.form && a.type == b.type &&
         a.memory == b.memory;
}

}  // namespace convoy::bench
