#pragma once

#include "base/progress_thread.h"
#include "p2p/link.h"
#include "p2p/local_sending.h"
#include "p2p/receiving.h"

namespace convoy::p2p {

// A process's messages that have descriptors. Any thread may advance them, and the progress thread
// does when no other does. Only finish() waits.
class Rendezvous final : public Watched, public std::enable_shared_from_this<Rendezvous> {
 public:
  // Peers post descriptors for it only if it `takes_headers`.
  Rendezvous(DescriptorTable table, transport::Peers& peers, bool takes_headers);

  const DescriptorTable& table() const { return table_; }
  // For a thread of the program. Each queue launches at most once for messages of one piece.
  bool advance(const Wait& wait = {});

  // Returns why the message must be staged; or Reason::none, and then its header is to be sent.
  // Until that is confirmed, the caller must let no other header or empty message go.
  Reason post(MessageBuffer buffer, const Address& to, bool is_replaced,
              std::shared_ptr<Sending>& sending);
  void confirm(const std::shared_ptr<Sending>& sending, bool is_sent);

  std::shared_ptr<Receiving> prepare(MessageBuffer buffer,
                                     std::shared_ptr<const Sending> replaced = nullptr) {
    return std::make_shared<Receiving>(table_, buffers_, std::move(buffer), std::move(replaced));
  }
  // Lets the receive take a descriptor without MPI's word, once it is certain to get that header.
  // No earlier receive that is pending may cover the address, unless it is expected too. Returns
  // whether there is a thread to see to that.
  bool expect(const std::shared_ptr<Receiving>& receiving, const Address& from);
  // Ends that, and returns whether it has a descriptor. One that `has_empty_message` first claims
  // any.
  bool stop_expecting(const Receiving& receiving, const Address& from, bool has_empty_message);

  // Calls a function of the descriptors that no receive has claimed.
  template <class Function>
  auto ask(Function function, const Address& from) {
    const std::lock_guard lock(mutex_);
    return (unmatched_.*function)(from);
  }
  // For an empty message that has arrived.
  UnmatchedSends::Finding examine(const Address& from);
  std::optional<Address> next_unclaimed();
  void receive(const std::shared_ptr<Receiving>& receiving, int sender, SendDescriptor& descriptor);
  // Copies a message that MPI has carried into the receive's buffer, in a batch with others.
  void upload(const std::shared_ptr<Receiving>& receiving,
              std::shared_ptr<const gpu::HostBuffer> staged, uint64_t bytes);

  // Both ends must do this, once the network knows the other. The device is the Link's.
  void connect(transport::Network& network, int member, gpu::Device* device);
  Reason obstacle_on_link(int member);
  // For a message of MPI's own to or from a peer that has a link. The first comes after an empty
  // one has been counted, and the second before a full one that has arrived is.
  void tell_tallies(int member);
  void doubt_expected(const Address& from);

  bool is_behind_program_stream(Transfer& transfer);
  void give_up(Transfer& transfer, const std::string& cause);
  void give_up(const std::string& cause) override;
  // For the requests that the program has freed.
  void finish(Waiter& waiter);

 private:
  using Clock = std::chrono::steady_clock;
  using Expected = std::multimap<Address, std::shared_ptr<Receiving>>;  // those of one in order

  Reason obstacle(const Address& to) const;
  Reason post_locally(MessageBuffer buffer, const Address& to, bool is_replaced,
                      std::shared_ptr<Sending>& sending);
  void free_descriptors(size_t looks);
  bool have_watched();
  bool may_be_outrun(const Receiving& receiving, const Address& from,
                     const SendDescriptor& descriptor) const;
  void match_expected();
  void start(Expected::iterator entry, SendDescriptor& descriptor);
  bool take_steps(bool is_awaited) override { return take_steps(Wait{is_awaited}); }
  bool take_steps(const Wait& wait);
  bool advance_links();
  bool step_transfers(const Wait& wait);
  void leave_thread_if_idle();
  void look_for_deaths(Clock::time_point now);

  DescriptorTable table_;
  SendBuffers buffers_;
  UnmatchedSends unmatched_;
  transport::Network* network_ = nullptr;
  std::map<int, Link> links_;  // by member
  std::vector<uint16_t> free_descriptors_;
  std::deque<std::shared_ptr<LocalSending>> senders_;  // of the others
  Address last_offered_{};
  Address last_matched_{};
  Expected expected_;
  std::vector<std::shared_ptr<Transfer>> active_;
  std::vector<std::shared_ptr<Transfer>> failed_;  // a GPU may yet use what they hold
  bool has_thread_ = false;
  bool is_watched_ = false;
  bool was_used_ = false;
  Clock::time_point last_busy_;
  Clock::time_point next_look_;
  Clock::time_point counts_on_eager_;
};

}  // namespace convoy::p2p
