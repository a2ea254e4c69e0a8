// What one measurement is of.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/words.h"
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
  uint64_t bytes;              // of a rank's larger buffer, or of one message
  std::string_view pattern{};  // of messages, in place of the collective
  int box = 0;                 // the cells along a side, if the pattern is a box's halo
  bool interior = false;       // the box's own cells are updated meanwhile
};

inline std::string name(const Case& what) {
  return std::string(what.pattern.empty() ? traits(what.collective).name : what.pattern);
}

inline std::string describe_size(const Case& what) {
  return what.box > 0 ? std::to_string(what.box) + "^3" : format_bytes(what.bytes);
}

// Such as "blocking, float32, host memory". A pattern's name gives its form.
inline std::string describe_kind(const Case& what) {
  const std::string memory = std::string(name(what.memory)) + " memory";
  if (!what.pattern.empty()) return memory + (what.interior ? ", with an interior kernel" : "");
  return std::string(name(what.form)) + ", " + name(what.type) + ", " + memory;
}

// Whether two cases differ at most in size.
constexpr bool same_series(const Case& a, const Case& b) {
  return a.collective == b.collective && a.form == b.form && a.type == b.type &&
         a.memory == b.memory && a.pattern == b.pattern && a.interior == b.interior;
}

}  // namespace convoy::bench
