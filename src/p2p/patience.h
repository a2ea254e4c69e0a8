#pragma once

#include <chrono>

#include "p2p/descriptor_table.h"

namespace convoy::p2p {

// How long a program waits for a send before its message goes into host memory, which ends the
// send. MPI promises that end once a receive is posted, whatever the receiver does then, and many
// programs count on it for a short message even before.
class Patience {
 public:
  using Clock = std::chrono::steady_clock;

  // For each poll of such a wait. `from` is the address as the receiver sees it. Returns why the
  // wait is over, or Reason::none.
  Reason check(ControlBlock& receiver, const Address& from, const SendDescriptor& descriptor,
               Clock::duration for_eager_send);

 private:
  enum class Cause : uint8_t { late, on_host, unattended, eager };

  Cause cause_ = Cause::late;
  std::optional<Clock::time_point> last_;
  std::optional<uint32_t> calls_;
  Clock::time_point seen_in_mpi_;
  std::array<Clock::duration, 4> waited_{};  // for each cause. All of it counts as late.
};

}  // namespace convoy::p2p
