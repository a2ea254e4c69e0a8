#pragma once

#include "p2p/rendezvous.h"

namespace convoy::mpi {

// One pass of a thread over the messages of a call. The Rendezvous advances once, at its end, so
// that their copies share launches. Outside a round, each message advances it by itself.
class Round {
 public:
  enum class Goal : uint8_t {
    post,   // more may follow in other calls, so the launch is left to a later one, or the thread
    start,  // of a whole step
    any,    // a wait that one message may end
    all,
  };

  explicit Round(Goal goal);
  ~Round();
  Round(const Round&) = delete;
  Round& operator=(const Round&) = delete;

  // For a poll of a wait. Like `steps`, it returns whether anything happened.
  template <class Steps>
  static bool run(Goal goal, const Steps& steps) {
    Round round(goal);
    const bool moved = steps();
    return round.end() || moved;
  }
  bool end();
  // For a call that goes on to wait for its sends.
  void keep_thread_asleep() { has_sends_ = false; }

  // For the messages that are started. How far the program has filled its stream.
  static std::shared_ptr<gpu::EntryOrder> entry_for(const gpu::Place& place,
                                                    const gpu::ProgramStream& stream);
  static void note_header();
  // For those that are waited for. They return whether anything happened. A receive's part is null
  // if it is not for a GPU.
  static bool await(p2p::Sending& sending);
  static bool await(const p2p::Receiving* receiving);

 private:
  template <class Note>
  static bool in_a_wait(const Note& note);

  Goal goal_;
  Round* outer_;
  bool has_sends_ = false;
  bool has_messages_ = false;
  p2p::Wait wait_;
  gpu::Device* entry_device_ = nullptr;
  gpu::ProgramStream entry_stream_;
  std::shared_ptr<gpu::EntryOrder> entry_;
};

}  // namespace convoy::mpi
