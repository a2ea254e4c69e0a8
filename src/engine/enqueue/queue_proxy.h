#pragma once

#include "base/progress_thread.h"
#include "engine/enqueue/message_proxy.h"
#include "engine/enqueue/watchdog.h"
#include "engine/run/proxy.h"

namespace convoy::engine {

// The progress thread's work for a communicator whose queued calls cross nodes. A replay makes no
// call into Convoy, so it learns of all its work from the kernels.
class QueueProxy final : public Watched {
 public:
  // The net slots of the collectives take so many bytes, and the buffers of the messages follow.
  struct Room {
    uint64_t slots;
    uint64_t buffers;
  };

  QueueProxy(transport::Team& team, gpu::Device& device, gpu::EnqueuedKernel& kernel,
             const Room& room);
  // False if there is no memory for it.
  bool works() const { return words_for_kernels_ != nullptr && net_.for_queue != nullptr; }
  // Before the thread gets it.
  void report_to(Watchdog& watchdog) { watchdog_ = &watchdog; }

  // Adds to a device plan what the proxy needs of that plan.
  static void append_schedule(const Plan& plan, std::vector<char>& device_plan);
  char* net_slots() const { return net_.for_queue; }
  void describe_in(gpu::RunParameters& parameters) const;

  bool is_idle();
  // It does nothing more then. Returns false if the network may still use its memory.
  bool stop();

  bool expects_work() const override;
  void give_up(const std::string& cause) override;

 private:
  struct Words {
    gpu::ProxyWords collectives;
    gpu::ProxyMailbox messages;
  };

  void take_memory(transport::DevicePool& pool, gpu::Device& device, uint64_t bytes);
  Words& words() const { return *reinterpret_cast<Words*>(words_.address()); }
  bool has_work() const { return is_running_ || !credits_.empty() || !messages_->is_idle(); }
  bool take_steps(bool is_awaited) override;
  bool hear_of_messages();
  bool hear_of_collective();
  void trade_credits();
  bool advance_collective();
  void drop_all();

  transport::Channel& channel_;
  gpu::EnqueuedKernel& kernel_;
  Watchdog* watchdog_ = nullptr;
  gpu::HostBuffer words_;
  char* words_for_kernels_;
  gpu::Lease on_device_;
  std::optional<gpu::HostBuffer> on_host_;
  NetBuffer net_;
  uint64_t buffers_at_;

  std::optional<MessageProxy> messages_;
  Proxy collective_;
  uint64_t calls_ = 0;  // that have been heard of
  bool is_running_ = false;
  std::vector<char> device_plan_;  // as far as its steps
  coll::Schedule schedule_;
  std::vector<transport::Message> credits_;
  std::vector<transport::Message> earlier_credits_;

  bool has_stopped_ = false;
  bool has_dropped_ = false;
  Stopwatch since_work_;
  bool expects_work_ = false;
};

}  // namespace convoy::engine
