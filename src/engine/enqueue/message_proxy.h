#pragma once

#include <deque>
#include <list>
#include <map>

#include "engine/agree/gpu_binding.h"
#include "gpu/kernels/mailbox.h"

namespace convoy::engine {

// Carries queued messages between nodes. To the kernel it is the other end of each of them. A
// receiver first says that it is ready, so nothing comes that has no place. No call waits.
class MessageProxy {
 public:
  // The `net` is where the buffers of the messages start.
  MessageProxy(transport::Channel& channel, gpu::MessageFlags& flags, const NetBuffer& net,
               uint64_t& too_long)
      : channel_(channel), flags_(flags), net_(net), too_long_(too_long) {}

  // For a message that is new in that launch.
  void add(const gpu::QueuedMessage& message, uint64_t launch);
  // Returns whether anything happened.
  bool advance();
  bool is_idle() const { return transfers_.empty(); }
  void drop_all();

 private:
  // The receiver sends the first. The sender answers with the second, and then with the data.
  struct Ready {
    uint64_t bytes;
    uint32_t tag;
    uint16_t slot;
    uint16_t chunk_bits;
  };
  struct Start {
    uint64_t bytes;
    uint64_t piece_bits;  // for the smaller of the two ends' chunks
  };

  enum class Stage : uint8_t { unmatched, starting, moving, over };
  struct Transfer {
    gpu::QueuedMessage message;
    uint64_t launch;
    Ready ready{};
    Start start{};
    Stage stage = Stage::unmatched;
    uint32_t posted = 0;  // pieces
    uint32_t complete = 0;
    std::vector<transport::Message> controls{};
    std::deque<transport::Message> pieces{};
  };
  struct Receiver {
    std::list<Transfer*> unmatched;  // sends to it
    std::list<Ready> ready;
    Ready next{};
    std::vector<transport::Message> awaited;  // for that, while a send is unmatched
  };

  bool match(int rank, Receiver& receiver);
  void begin_send(Transfer& send, const Ready& ready);
  bool begin_pieces(Transfer& transfer);
  bool move_pieces(Transfer& transfer);
  bool post_piece(Transfer& transfer);
  void note_piece(Transfer& transfer, bool is_last);

  transport::Channel& channel_;
  gpu::MessageFlags& flags_;
  NetBuffer net_;
  uint64_t& too_long_;
  std::list<Transfer> transfers_;
  std::map<int, Receiver> receivers_;
};

}  // namespace convoy::engine
