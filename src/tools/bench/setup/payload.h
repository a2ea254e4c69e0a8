#pragma once

#include <cstdint>

namespace convoy::bench {

// What one rank's buffers hold before and after a call.
class Payload {
 public:
  virtual ~Payload() = default;

  virtual uint64_t input_bytes() const = 0;
  virtual uint64_t output_bytes() const = 0;
  // The input differs from call to call, so that no stale result passes.
  virtual void fill(char* input, uint64_t call) const = 0;
  virtual bool is_right(const char* output, uint64_t call) const = 0;
};

}  // namespace convoy::bench
