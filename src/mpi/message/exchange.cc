#include "mpi/message/exchange.h"

#include <climits>
#include <list>
#include <utility>

#include "base/immortal.h"
#include "mpi/diagnostics/last_route.h"
#include "mpi/message/message.h"
#include "mpi/pmpi/awareness.h"

namespace convoy::mpi {
namespace {

using engine::Reason;

// What MPI uses until its requests are complete.
struct Edges {
  ~Edges() {
    for (MPI_Request& inner : inners) {
      if (inner != MPI_REQUEST_NULL) real<shim::kRequest_free>(&inner);
    }
  }

  std::shared_ptr<EdgeComm> comm;
  Staging small;  // the small blocks in device memory, whose copies then share one wait
  // These have one entry for each edge, the receives first.
  std::vector<GenericCall> calls;
  std::vector<std::unique_ptr<Message>> messages;  // null where MPI needs no help
  std::vector<MPI_Request> inners;
};

struct StrandedEdges {
  std::mutex mutex;
  std::list<std::unique_ptr<Edges>> all;
};

class NeighbourExchange final : public Request {
 public:
  NeighbourExchange(const Site& site, const Record& record, const Call& call,
                    std::shared_ptr<EdgeComm> comm)
      : Request(site), record_(record), bytes_(call.bytes), edges_(std::make_unique<Edges>()) {
    // Persistent requests may start in any order. Others match in theirs.
    constexpr int kTags = 32767;
    if (persistent()) tag_ = 1 + comm->persistent_requests++ % kTags;
    edges_->comm = std::move(comm);
    const auto& [sources, destinations, on_grid] = *call.neighbours;
    // On a grid, what goes down arrives from above, which matters where both are the same rank.
    const std::vector<Block> outputs = blocks_of(call.output);
    for (size_t turn = 0; turn < sources.size(); ++turn) {
      const size_t i = on_grid ? turn ^ 1U : turn;
      add_edge(persistent() ? shim::kRecv_init : shim::kIrecv, call.output, outputs[i], sources[i]);
    }
    const std::vector<Block> inputs = blocks_of(call.input);
    for (size_t i = 0; i < destinations.size(); ++i) {
      add_edge(persistent() ? shim::kSend_init : shim::kIsend, call.input,
               inputs[inputs.size() > 1 ? i : 0], destinations[i]);
    }
    edges_->inners.resize(edges_->calls.size(), MPI_REQUEST_NULL);
    CallWaiter waiter(function());
    for (size_t i = 0; i < edges_->calls.size() && persistent(); ++i) post(i, waiter);
  }

  ~NeighbourExchange() override {
    if (unarrived_ == 0) return;
    auto& stranded = immortal<StrandedEdges>();
    const std::lock_guard lock(stranded.mutex);
    stranded.all.push_back(std::move(edges_));
  }

  void begin() override {
    if (unarrived_ > 0) fail("an earlier start of this request has failed");
    if (!edges_->small.empty()) edges_->small.follow(stream_to_wait_for(communicator()));
    for (const std::unique_ptr<Message>& message : edges_->messages) {
      if (message) message->follow_stream_of(communicator());
    }
    if (persistent()) record_.restart();
    CallWaiter waiter(function());
    if (!edges_->small.empty()) edges_->small.download(waiter);
    for (size_t i = 0; i < edges_->calls.size(); ++i) {
      if (!persistent()) post(i, waiter);
      if (persistent() && edges_->messages[i])
        edges_->messages[i]->restart(edges_->inners[i], waiter);
      if (persistent()) check(real<shim::kStart>(&edges_->inners[i]), "MPI_Start");
      ++unarrived_;
    }
    unfinished_ = 0;
    is_working_ = true;
    LastRoute::set(outcome());
  }

  bool working() const override { return is_working_; }
  bool is_behind_program_stream() override {
    return edges_->small.is_behind_program_stream() ||
           std::any_of(edges_->messages.begin(), edges_->messages.end(), [](const auto& message) {
             return message && message->is_behind_program_stream();
           });
  }

  // A message's advance() serves all others too.
  bool work() override {
    bool moved = unarrived_ > 0 && take_arrivals();
    if (unarrived_ > 0) return World::post_office()->advance() || moved;
    for (; unfinished_ < edges_->messages.size(); ++unfinished_) {
      Message* message = edges_->messages[unfinished_].get();
      if (message != nullptr) moved |= message->advance();
      if (message != nullptr && message->is_busy()) return moved;
    }
    is_working_ = !edges_->small.is_written_back();
    return moved || !is_working_;
  }

  void stop_working(const std::string& cause) override {
    is_working_ = false;
    for (const std::unique_ptr<Message>& message : edges_->messages) {
      if (message) message->give_up(cause);
    }
  }

  void finish() override {
    CallWaiter waiter(function());
    for (const std::unique_ptr<Message>& message : edges_->messages) {
      if (message) message->finish(waiter);
    }
    if (const int error = std::exchange(error_, MPI_SUCCESS); error != MPI_SUCCESS) {
      throw MpiError(class_of(error), "a message to or from a neighbour has failed");
    }
    record_.close(outcome(), bytes_);
  }

 private:
  static std::vector<Block> blocks_of(const BufferBlocks& side) {
    std::vector<Block> blocks;
    side.each_block([&](int, const Block& block) { blocks.push_back(block); });
    return blocks;
  }

  void add_edge(Function function, const BufferBlocks& side, const Block& block, int peer) {
    if (peer == MPI_PROC_NULL) return;
    // Only an MPI that has the large-count forms lets such a call come this far.
    GenericCall call{static_cast<Function>(function + (block.count > INT_MAX ? 1 : 0)), {}};
    call.set(0, displace(side.address(), block.offset));
    call.set(1, block.count);
    call.set(2, block.count > 0 ? block.type->handle() : MPI_BYTE);
    call.set(3, peer);
    call.set(4, tag_);
    call.set(5, edges_->comm->comm);
    std::unique_ptr<Message> message;
    if (block.bytes() >= engine::kLeastPulled) {
      message = std::make_unique<Message>(call, &edges_->comm->addressing);
      if (message->is_plain()) message.reset();
    } else if (block.bytes() > 0 && gpu::any_runtime() && !device_pointers_pass()) {
      stage_small(call, block.operand(side.address()), block.bytes());
    }
    edges_->calls.push_back(call);
    edges_->messages.push_back(std::move(message));
  }

  void stage_small(GenericCall& call, const gpu::Operand& user, uint64_t bytes) {
    const gpu::Place place = gpu::survey(user, bytes);
    if (place.device == nullptr) return;
    Staging& staging = edges_->small;
    const gpu::Operand host{staging.lease(*place.device, bytes)};
    call.has('s') ? staging.add_download(host, user, bytes, place)
                  : staging.add_upload(host, user, bytes, place);
    call.set(0, host.address);
    call.set(1, bytes);
    call.set(2, MPI_PACKED);
  }

  void post(size_t edge, Waiter& waiter) {
    MPI_Request& inner = edges_->inners[edge];
    GenericCall& call = edges_->calls[edge];
    call.set(6, &inner);
    const int result =
        edges_->messages[edge] ? edges_->messages[edge]->post(inner, waiter) : call.pass();
    if (result != MPI_SUCCESS)
      throw MpiError(class_of(result), "a message to or from a neighbour was refused");
  }

  bool take_arrivals() {
    std::vector<MPI_Request>& inners = edges_->inners;
    indices_.resize(inners.size());
    statuses_.resize(inners.size());
    int count = 0;
    const int result = real<shim::kTestsome>(static_cast<int>(inners.size()), inners.data(), &count,
                                             indices_.data(), statuses_.data());
    if (result != MPI_SUCCESS && class_of(result) != MPI_ERR_IN_STATUS)
      check(result, "MPI_Testsome");
    for (int i = 0; i < count; ++i) {
      Arrival arrival{statuses_[i], result == MPI_SUCCESS ? MPI_SUCCESS : statuses_[i].MPI_ERROR};
      if (arrival.error != MPI_SUCCESS) error_ = arrival.error;
      if (Message* message = edges_->messages[indices_[i]].get()) message->arrive(arrival);
      if (--unarrived_ == 0 && error_ == MPI_SUCCESS) edges_->small.start_write_back();
    }
    return count > 0;
  }

  engine::Outcome outcome() const {
    std::optional<Reason> detour;
    if (!edges_->small.empty()) detour = Reason::small;
    for (const std::unique_ptr<Message>& message : edges_->messages) {
      if (const std::optional<Reason> own = message ? message->detour() : std::nullopt)
        detour = most_telling(detour.value_or(*own), *own);
    }
    return detour ? engine::Outcome::of_messages(*detour)
                  : engine::Outcome{engine::Route::pass, Reason::host_memory};
  }

  Record record_;
  uint64_t bytes_;
  int tag_ = 0;
  std::unique_ptr<Edges> edges_;
  std::vector<int> indices_;
  std::vector<MPI_Status> statuses_;
  size_t unarrived_ = 0;
  size_t unfinished_ = 0;  // the first message that may be
  bool is_working_ = false;
  int error_ = MPI_SUCCESS;
};

}  // namespace

bool has_large_edge(const Call& call) {
  bool found = false;
  for (const BufferBlocks* side : {&call.input, &call.output}) {
    side->each_block(
        [&](int, const Block& block) { found |= block.bytes() >= engine::kLeastPulled; });
  }
  return found;
}

int exchange_with_neighbours(const Site& site, const Record& record, const Call& call,
                             std::shared_ptr<EdgeComm> edge_comm, Waiter& waiter) {
  auto exchange = std::make_unique<NeighbourExchange>(site, record, call, std::move(edge_comm));
  try {
    if (site.form != Form::persistent) exchange->begin();
    if (site.form == Form::blocking) {
      waiter.drive_until([&] { return !exchange->working(); }, [&] { return exchange->work(); },
                         [&] { return exchange->is_behind_program_stream(); });
      exchange->finish();
      return MPI_SUCCESS;
    }
  } catch (const std::exception& error) {
    exchange->stop_working(error.what());
    throw;
  }
  hand_out(site, std::move(exchange));
  return MPI_SUCCESS;
}

}  // namespace convoy::mpi
