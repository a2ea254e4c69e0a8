#include "mpi/message/exchange.h"

#include <climits>
#include <utility>

#include "base/immortal.h"
#include "mpi/diagnostics/last_route.h"
#include "mpi/matching/round.h"
#include "mpi/message/edge_order.h"
#include "mpi/message/message.h"

namespace convoy::mpi {
namespace {

// What MPI uses until its requests are complete.
struct Edges {
  std::shared_ptr<const EdgeTags> tags;
  std::vector<Message::Owner> messages;  // the receives first
};

class NeighbourExchange final : public Operation {
 public:
  NeighbourExchange(const Site& site, const Record& record, const Call& call,
                    std::shared_ptr<const EdgeTags> tags)
      : record_(record), bytes_(call.bytes), edges_(std::make_unique<Edges>()) {
    edges_->tags = std::move(tags);
    const bool persistent = site.form == Form::persistent;
    const std::shared_ptr<const Identity> identity = Communicator::of(site.comm)->identity();
    const Neighbours& neighbours = *call.neighbours;
    const std::vector<Block> outputs = call.output.all();
    for (const size_t i : order_of_receives(site.function, neighbours)) {
      if (neighbours.sources[i] == MPI_PROC_NULL) continue;
      add_edge(persistent ? shim::kRecv_init : shim::kIrecv, call.output, outputs[i],
               identity->members[neighbours.sources[i]], edges_->tags->own());
    }
    const std::vector<Block> inputs = call.input.all();
    for (size_t i = 0; i < neighbours.destinations.size(); ++i) {
      if (neighbours.destinations[i] == MPI_PROC_NULL) continue;
      add_edge(persistent ? shim::kSend_init : shim::kIsend, call.input,
               inputs[inputs.size() > 1 ? i : 0], identity->members[neighbours.destinations[i]],
               edges_->tags->of_destination(i));
    }
  }

  ~NeighbourExchange() override {
    if (any_awaits_mpi()) leave_allocated(std::move(edges_));
  }

  int begin(Request& request) override {
    if (any_awaits_mpi()) fail("an earlier start of this request has failed");
    if (request.persistent()) record_.restart();
    CallWaiter own = request.waiter();
    JointDownload download;
    for (const Message::Owner& message : edges_->messages) {
      message->follow_stream_of(request.communicator());
      message->join(download);
    }
    download.run(own);
    Round round(Round::Goal::start);
    for (const Message::Owner& message : edges_->messages) require_accepted(message->start(own));
    round.end();
    is_working_ = true;
    LastRoute::set(totals().outcome().value_or(kOnHost));
    return MPI_SUCCESS;
  }

  Record* record() override { return &record_; }
  bool working() const override { return is_working_; }
  bool is_behind_program_stream() override {
    return std::any_of(edges_->messages.begin(), edges_->messages.end(),
                       [](const auto& message) { return message->is_behind_program_stream(); });
  }

  bool work(Request& /*request*/) override {
    bool moved = false;
    is_working_ = false;
    for (const Message::Owner& message : edges_->messages) {
      moved |= message->is_busy() && message->advance();
      is_working_ |= message->is_busy();
    }
    return moved || !is_working_;
  }

  void stop_working(const std::string& cause) override {
    is_working_ = false;
    for (const Message::Owner& message : edges_->messages) message->give_up(cause);
  }

  void finish(Request& request) override {
    CallWaiter own = request.waiter();
    for (const Message::Owner& message : edges_->messages) message->finish(own);
    if (error() != MPI_SUCCESS)
      throw MpiError(class_of(error()), "a message to or from a neighbour has failed");
    const MessageTotals all = totals();
    all.outcome() ? record_.close(all) : record_.close(kOnHost, bytes_);
  }

 private:
  static constexpr engine::Outcome kOnHost{engine::Route::pass, Reason::host_memory};

  static void require_accepted(int result) {
    if (result != MPI_SUCCESS)
      throw MpiError(class_of(result), "a message to or from a neighbour was refused");
  }

  bool any_awaits_mpi() const {
    return std::any_of(edges_->messages.begin(), edges_->messages.end(),
                       [](const auto& message) { return message->awaits_mpi(); });
  }

  int error() const {
    for (const Message::Owner& message : edges_->messages) {
      if (const int own = message->arrival().error; own != MPI_SUCCESS) return own;
    }
    return MPI_SUCCESS;
  }

  void add_edge(Function function, const BufferBlocks& side, const Block& block, int peer,
                int tag) {
    // Only an MPI that has the large-count forms lets such a call come this far.
    GenericCall call{static_cast<Function>(function + (block.count > INT_MAX ? 1 : 0)), {}};
    call.set(0, displace(side.address(), block.offset));
    call.set(1, block.count);
    call.set(2, block.count > 0 ? block.type->handle() : MPI_BYTE);
    call.set(3, peer);
    call.set(4, tag);
    call.set(5, EdgeTags::comm());
    Message& message =
        *edges_->messages.emplace_back(new Message(call, Addressing::of(EdgeTags::comm())));
    if (function == shim::kRecv_init || function == shim::kSend_init)
      require_accepted(message.make_persistent());
  }

  MessageTotals totals() const {
    MessageTotals all;
    for (const Message::Owner& message : edges_->messages) message->add_to(all);
    return all;
  }

  Record record_;
  uint64_t bytes_;
  std::unique_ptr<Edges> edges_;
  bool is_working_ = false;
};

}  // namespace

int exchange_with_neighbours(const Site& site, const Record& record, const Call& call,
                             std::shared_ptr<const EdgeTags> tags, Waiter& waiter) {
  auto request = std::make_unique<Request>(
      site, std::make_unique<NeighbourExchange>(site, record, call, std::move(tags)));
  Operation& exchange = request->operation();
  try {
    if (site.form != Form::persistent) exchange.begin(*request);
    if (site.form == Form::blocking) {
      waiter.drive_until(
          [&] { return !exchange.working(); },
          [&] { return Round::run(Round::Goal::all, [&] { return exchange.work(*request); }); },
          [&] { return exchange.is_behind_program_stream(); });
      exchange.finish(*request);
      return MPI_SUCCESS;
    }
  } catch (const std::exception& error) {
    exchange.stop_working(error.what());
    throw;
  }
  hand_out(site, std::move(request));
  return MPI_SUCCESS;
}

}  // namespace convoy::mpi
