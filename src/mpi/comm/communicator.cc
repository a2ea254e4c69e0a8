#include "mpi/comm/communicator.h"

#include <climits>
#include <map>
#include <unordered_map>
#include <utility>

#include "base/immortal.h"
#include "base/log.h"
#include "base/reason.h"
#include "base/settings.h"
#include "mpi/comm/call_waiter.h"
#include "mpi/comm/hints.h"
#include "mpi/comm/memory_kinds.h"
#include "mpi/pmpi/awareness.h"
#include "mpi/pmpi/being_freed.h"
#include "mpi/pmpi/errors.h"

namespace convoy::mpi {
namespace {

using DoomedComm = BeingFreed<MPI_Comm, Communicator>;
thread_local DoomedComm* doomed_comms = nullptr;
bool outlives_its_attribute = false;
std::atomic<int> armed_early = 0;

struct Registry {
  std::mutex making;  // threads may send on a new communicator at the same time
  int key = MPI_KEYVAL_INVALID;
  std::mutex mutex;  // apart, since MPI may hold a lock of its own while it calls forget()
  std::unordered_map<MPI_Comm, std::unique_ptr<Communicator>> all;

  std::vector<Communicator*> list() {
    const std::lock_guard lock(mutex);
    std::vector<Communicator*> states;
    states.reserve(all.size());
    for (const auto& [handle, state] : all) states.push_back(state.get());
    return states;
  }
  Communicator* find(MPI_Comm handle) {
    const std::lock_guard lock(mutex);
    const auto found = all.find(handle);
    return found == all.end() ? nullptr : found->second.get();
  }
};

bool mpi_has_ended() {
  int ended = 0;
  PMPI_Finalized(&ended);
  return ended != 0;
}

FormedTeam form_voting_team(const Bootstrap& ranks, gpu::Device* device) {
  World& world = *World::get();
  return form_team(ranks, world.peers(), world.networks(), device,
                   transport::Team::Purpose::voted_calls);
}

}  // namespace

Arming::Arming(FormedTeam formed) : obstacle(formed.obstacle) {
  if (!formed.team) return;
  const transport::Channel* channel = formed.team->channel();
  blocking_only = channel != nullptr && !channel->network().works_without_mpi();
  call_queue = std::make_shared<engine::CallQueue>(std::move(formed.team));
}

HandleCache<MPI_Comm, Communicator> Communicator::cache_;
std::atomic<bool> Communicator::any_has_own_stream_ = false;
std::atomic<bool> Communicator::any_queues_all_ = false;

Communicator::Communicator(MPI_Comm handle)
    : handle_(std::make_shared<std::atomic<MPI_Comm>>(handle)),
      schedule_(settings().arm),
      wanted_(settings().arm),
      options_(engine::default_options()),
      timeout_(options_->timeout) {
  int inter = 0;
  check(PMPI_Comm_test_inter(handle, &inter), "MPI_Comm_test_inter");
  PMPI_Comm_rank(handle, &membership_.rank);
  PMPI_Comm_size(handle, &membership_.size);
  membership_.peers = membership_.size;
  membership_.inter = inter != 0;
  if (membership_.inter) PMPI_Comm_remote_size(handle, &membership_.peers);
}

Communicator* Communicator::look_up(MPI_Comm handle) {
  if (handle == MPI_COMM_NULL || handle == MPI_Comm{}) return nullptr;
  // MPI names the program's call, not one of ours, if it comes too early or too late.
  if (World::get() == nullptr &&
      ((handle == MPI_COMM_WORLD && !World::has_started()) || mpi_has_ended()))
    return nullptr;
  if (auto* doomed = DoomedComm::find(doomed_comms, handle)) {
    if (!doomed->state) doomed->state.reset(new Communicator(handle));
    doomed->state->barred_ = Reason::being_freed;
    return doomed->state.get();
  }
  auto& registry = immortal<Registry>();
  const std::lock_guard turn(registry.making);
  if (registry.key == MPI_KEYVAL_INVALID) {
    check(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &registry.key, nullptr),
          "MPI_Comm_create_keyval");
  }

  Communicator* state = registry.find(handle);
  if (state == nullptr) {
    std::unique_ptr<Communicator> made(new Communicator(handle));
    state = made.get();
    check(PMPI_Comm_set_attr(handle, registry.key, state), "MPI_Comm_set_attr");
    const std::lock_guard lock(registry.mutex);
    registry.all.emplace(handle, std::move(made));
  }
  cache_.offer(handle, state);
  return state;
}

void Communicator::outlive_attributes() { outlives_its_attribute = true; }

int Communicator::free(MPI_Comm handle, FunctionRef<int()> real_call) {
  // Before the program's destructors, on every rank, whatever the order of the attributes.
  auto& registry = immortal<Registry>();
  int queued = MPI_SUCCESS;
  if (Communicator* state = registry.find(handle)) {
    queued = guarded(shim::kComm_free, handle, [&] {
      CallWaiter waiter(shim::kComm_free, state);
      state->queues_all_ = false;
      state->queueing_.close(waiter);
      return MPI_SUCCESS;
    });
    PMPI_Comm_delete_attr(handle, registry.key);
  }
  const DoomedComm scope(doomed_comms, handle);
  const int result = Addressing::free(handle, real_call);
  return result != MPI_SUCCESS ? result : queued;
}

int Communicator::forget(MPI_Comm /*handle*/, int /*key*/, void* attribute, void* /*extra*/) {
  auto* state = static_cast<Communicator*>(attribute);
  // Closing a library's communicator is collective, and so needs the handle.
  CallWaiter waiter = CallWaiter::for_own_gpu(shim::kComm_free, state);
  state->close_ccl(waiter);
  state->barred_ = Reason::being_freed;
  if (!outlives_its_attribute) destroy(*state->handle_);
  return MPI_SUCCESS;
}

void Communicator::destroy(MPI_Comm handle) {
  auto& registry = immortal<Registry>();
  std::unique_lock lock(registry.mutex);
  const auto entry = registry.all.extract(handle);
  lock.unlock();
  if (entry) cache_.forget(handle, entry.mapped().get());
}

bool Communicator::drain_all() {
  bool succeeded = true;
  for (Communicator* state : immortal<Registry>().list()) {
    try {
      MpiWaiter waiter(state->options_->timeout);
      state->queues_all_ = false;
      state->queueing_.drain(waiter);
    } catch (const Error& error) {
      say(text("MPI_Finalize: ", error.what()));
      succeeded = false;
    }
  }
  return succeeded;
}

void Communicator::disarm_all(Waiter& waiter) {
  std::multimap<uint64_t, Communicator*> in_order;
  for (Communicator* state : immortal<Registry>().list())
    in_order.emplace(state->ccl_comm_ ? state->ccl_comm_->serial() : 0, state);
  for (const auto& [serial, state] : in_order) {
    state->close_ccl(waiter);
    state->disarm();
  }
}

void Communicator::close_ccl(Waiter& waiter) {
  if (ccl_comm_) ccl_comm_->close(waiter);
  ccl_comm_.reset();
}

Communicator::~Communicator() {
  disarm();
  *handle_ = MPI_COMM_NULL;
}

void Communicator::disarm() {
  schedule_.note_disarmed();
  drop_early_arming();
  if (arming_.call_queue) arming_.call_queue->close();
  arming_ = {};
  edge_tags_.reset();
  early_edge_tags_.reset();
  if (slice_type_ != MPI_DATATYPE_NULL) real<shim::kType_free>(&slice_type_);
}

uint64_t Communicator::key() { return mix(identity()->members_print, serial_); }

std::shared_ptr<const Identity> Communicator::identity() {
  const std::lock_guard lock(identifying_);
  if (!identity_ || identity_->name != name_of(handle_->load())) {
    identity_ = std::make_shared<Identity>(Identity::of(*handle_));
  }
  return identity_;
}

// It is kept, since the GPU holds a copy of its layout.
MPI_Datatype Communicator::slice_type(int64_t slices, int64_t bytes) {
  if (slice_type_ != MPI_DATATYPE_NULL && slices_ == std::pair(slices, bytes)) return slice_type_;
  if (slice_type_ != MPI_DATATYPE_NULL) real<shim::kType_free>(&slice_type_);
  if (bytes > INT_MAX) throw MpiError(MPI_ERR_COUNT, "a rank's part of a slice is over 2 GiB");
  MPI_Datatype spread = MPI_DATATYPE_NULL;
  check(PMPI_Type_create_hvector(static_cast<int>(slices), static_cast<int>(bytes),
                                 bytes * membership_.size, MPI_BYTE, &spread),
        "MPI_Type_create_hvector");
  check(PMPI_Type_create_resized(spread, 0, bytes, &slice_type_), "MPI_Type_create_resized");
  real<shim::kType_free>(&spread);
  slices_ = {slices, bytes};
  return slice_type_;
}

bool Communicator::takes_hints() { return World::get() != nullptr && !gpu::ccl::inside_ccl(); }

void Communicator::apply_hints(MPI_Info info, Waiter& waiter) {
  std::shared_ptr<const engine::Options> options = options_;
  // Ranks of another world may lack Convoy, and the options mean nothing there.
  if (obstacle() != Reason::none) return set_options(read_hints(info, options));
  std::string error_text;
  try {
    options = read_hints(info, options);
  } catch (const MpiError& error) {
    error_text = error.what();
  }
  require_agreement(MpiBootstrap(*handle_, waiter), *options, error_text);
  if (options->ccl() != options_->ccl()) close_ccl(waiter);
  set_options(std::move(options));
  if (options_->enqueues) queueing(waiter);
}

void Communicator::set_options(std::shared_ptr<const engine::Options> options) {
  if (options->backend != options_->backend) schedule_.ask_soon();
  options_ = std::move(options);
  timeout_ = options_->timeout;
  has_only_host_memory_ = memory_kinds::are_on_host(options_->memory_kinds);
  schedule_.note_queueing(options_->enqueues, options_->enqueues_all);
  queues_all_ = false;
  queueing_is_current_ = false;
  const std::lock_guard lock(changing_stream_);
  stream_ = options_->stream;
  has_own_stream_ = !options_->stream_name.empty();
  if (has_own_stream_) any_has_own_stream_ = true;
}

gpu::ProgramStream Communicator::stream() {
  const std::lock_guard lock(changing_stream_);
  return stream_;
}

gpu::ProgramStream stream_to_wait_for(Communicator* comm) {
  if (comm == nullptr || !comm->has_own_stream()) return {};
  const gpu::ProgramStream stream = comm->stream();
  const gpu::Handle own = stream.per_thread_handle();
  gpu::Device* current = own != nullptr ? gpu::owner_of_stream(own) : nullptr;
  if ((current != nullptr ? gpu::ProgramStream::named(own, *current) : stream).is_capturing())
    throw engine::CannotCapture("it needs convoy_enqueue=all, or true for a blocking collective");
  return stream;
}

Queueing& Communicator::queueing(Waiter& waiter) {
  if (queueing_is_current_) return queueing_;
  queueing_is_current_ = true;
  if (obstacle() != Reason::none) {
    queueing_.rule_out(obstacle(), *options_);
  } else {
    queueing_.configure(MpiBootstrap(*handle_, waiter), *options_, identity()->describe());
  }
  queues_all_ = options_->enqueues_all && queueing_.obstacle() == Reason::none;
  if (queues_all_) any_queues_all_ = true;
  return queueing_;
}

bool Communicator::is_one_that_queues_all(MPI_Comm handle) {
  const Communicator* state = cached(handle);
  if (state == nullptr) state = immortal<Registry>().find(handle);
  return state != nullptr && state->queues_all();
}

CclComm* Communicator::ccl_comm() {
  if (!ccl_comm_ && options_->ccl() && barred_ == Reason::none)
    ccl_comm_.emplace(*handle_, *options_->ccl());
  return ccl_comm_ ? &*ccl_comm_ : nullptr;
}

const Neighbours* Communicator::neighbours() {
  if (!neighbours_) neighbours_ = find_neighbours(*handle_);
  return neighbours_ ? &*neighbours_ : nullptr;
}

Reason Communicator::obstacle() {
  if (membership_.inter) return Reason::intercommunicator;
  if (World::get() == nullptr) return Reason::before_start;
  if (barred_ != Reason::none) return barred_;
  if (World::get()->began_in_session() && Addressing::of(*handle_) == nullptr)
    return Reason::before_start;
  if (!within_world_) within_world_ = !identity()->members_in_words.empty();
  return *within_world_ ? Reason::none : Reason::outside_world;
}

bool Communicator::is_served_everywhere() {
  const Reason reason = obstacle();
  // Each group of an intercommunicator reduces by itself.
  return reason == Reason::none || reason == Reason::intercommunicator ||
         reason == Reason::being_freed || reason == Reason::assertions_differ;
}

bool Communicator::anyone_wants(const Bootstrap& ranks, bool wanted) {
  static std::atomic<int64_t> serials = 0;
  if (out_of_step_) fail("an earlier call on this communicator timed out");
  struct {
    int64_t wanted;
    int64_t serial;
    Spread options;
  } most{wanted && options_->backend != BackendChoice::mpi, ++serials, {}};
  most.options.set(fingerprint_of(*options_));
  try {
    ranks.combine(Fold::max, most);
  } catch (const Error&) {
    out_of_step_ = true;
    schedule_.ask_at_once();
    throw;
  }
  if (serial_ == 0) serial_ = most.serial;
  if (serials < most.serial) serials = most.serial;
  if (most.options.differs()) {
    const std::shared_ptr<const engine::Options> given = options_;
    set_options(engine::default_options());
    require_agreement(ranks, *given, "");
  }
  return most.wanted != 0;
}

const Arming& Communicator::count_eligible_call(Form form, bool wanted, gpu::Device* device,
                                                Waiter& waiter) {
  wanted_ |= wanted;
  if (device != nullptr && !arming_.call_queue) device_ = device;
  if (schedule_.take_turn(form, true)) ask(waiter);
  return arming_for(form);
}

bool Communicator::would_arm_early(const Communicator* parent) {
  return World::get()->began_with_gpus() || (parent != nullptr && parent->arming_.call_queue);
}

FormedTeam Communicator::form_early_team(const Communicator* parent, bool wanted, Waiter& waiter) {
  World& world = *World::get();
  struct {
    int64_t unwanted;
    int64_t needs_its_gpu;
    int64_t has_started_gpus;
    Spread node;
  } most{!wanted,
         world.spans_nodes() && device_ == nullptr && world.networks().must_know_gpu(),
         world.spans_nodes() && (device_ != nullptr || gpu::any_driver_runs() ||
                                 (parent != nullptr && parent->arming_.call_queue)),
         {}};
  most.node.set(2 * static_cast<uint64_t>(world.node()));
  const MpiBootstrap ranks(*handle_, waiter);
  ranks.combine(Fold::max, most);
  // Across nodes it takes UCX and its threads, which merely linking a GPU's runtime must not cost.
  if (most.unwanted != 0 ||
      (most.node.differs() && (most.needs_its_gpu != 0 || most.has_started_gpus == 0))) {
    return {};
  }
  return form_voting_team(ranks, device_);
}

void Communicator::arm_early(const Communicator* parent, bool is_duplicate, Waiter& waiter) {
  // Each holds shared memory, and a program may make thousands that never need it.
  constexpr int kMostArmedEarly = 16;
  engine::CallQueue* original =
      is_duplicate && parent != nullptr ? parent->call_queue(Form::nonblocking).get() : nullptr;
  if (original != nullptr) within_world_ = true;
  if (!would_arm_early(parent) || arming_.call_queue || obstacle() != Reason::none ||
      membership_.size == 1)
    return;
  if (parent != nullptr) device_ = parent->device_;
  if (device_ != nullptr && !device_->alive()) device_ = nullptr;
  const bool wanted = armed_early < kMostArmedEarly && options_->backend != BackendChoice::mpi;
  FormedTeam formed = original != nullptr && original->team().channel() == nullptr
                          ? duplicate_team(original->team(), wanted, waiter)
                          : form_early_team(parent, wanted, waiter);
  if (!formed.team) return;
  ++armed_early;
  early_ = Arming(std::move(formed));
  schedule_.note_armed_early();
}

void Communicator::drop_early_arming() {
  if (!early_.call_queue) return;
  std::exchange(early_, {}).call_queue->close();
  --armed_early;
}

void Communicator::note_staged_for_lack_of_arming() {
  constexpr int kPatience = 4;
  if (++staged_unarmed_ != kPatience || membership_.rank != 0) return;
  say_once(text("nonblocking collectives on GPU buffers are being staged. ",
                advice_for(Reason::not_armed)));
}

// The program's own communicator carries the question: every rank is in the same blocking
// collective, and a correct program allows any collective to synchronise.
void Communicator::ask(Waiter& waiter) {
  if (obstacle() != Reason::none) {
    arming_.obstacle = obstacle();
    return schedule_.stop_asking();
  }
  if (!out_of_step_) schedule_.note_question();
  const MpiBootstrap ranks(*handle_, waiter);
  if (anyone_wants(ranks, wanted_))
    arming_ =
        Arming(form_voting_team(ranks, device_ != nullptr && device_->alive() ? device_ : nullptr));
  if (arming_.call_queue) drop_early_arming();
  if (arming_.call_queue) schedule_.note_armed(arming_.blocking_only);
  if (arming_.call_queue && neighbours() != nullptr) edge_tags_ = agree_on_edge_tags(ranks);
  if (arming_.obstacle == Reason::too_many_ranks) schedule_.stop_asking();
}

std::shared_ptr<const EdgeTags> Communicator::agree_on_edge_tags(const Bootstrap& ranks) {
  const bool leaves_them_to_mpi = gpu::any_runtime() && device_pointers_pass();
  if (!ranks.all(settings().messages && !leaves_them_to_mpi && World::rendezvous() != nullptr))
    return nullptr;
  return EdgeTags::agree(ranks, neighbours()->destinations);
}

void Communicator::agree_on_edge_tags_early(Waiter& waiter) {
  if (edge_tags_ || neighbours() == nullptr || obstacle() != Reason::none) return;
  const MpiBootstrap ranks(*handle_, waiter);
  if (World::get()->began_with_gpus() || !ranks.all(!gpu::any_runtime()))
    early_edge_tags_ = agree_on_edge_tags(ranks);
}

std::shared_ptr<const EdgeTags> Communicator::new_edge_tags(Waiter& waiter) {
  return EdgeTags::agree(MpiBootstrap(*handle_, waiter), neighbours()->destinations);
}

void Communicator::count_call_among_neighbours(Form form, bool wanted, gpu::Device* device,
                                               Waiter& waiter) {
  if (form == Form::persistent && !arming_.call_queue) schedule_.ask_at_once();
  count_eligible_call(form == Form::persistent ? Form::blocking : form, wanted, device, waiter);
}

// MPI lets the initialisation of a persistent collective synchronise too.
Arming Communicator::arm_request(bool wanted, gpu::Device* device, Waiter& waiter) {
  if (obstacle() != Reason::none) return Arming({nullptr, obstacle()});
  if (blocking_only_) return Arming({nullptr, Reason::network_needs_mpi});
  const MpiBootstrap ranks(*handle_, waiter);
  if (!anyone_wants(ranks, wanted)) return {};
  Arming arming(form_voting_team(ranks, device));
  blocking_only_ = arming.blocking_only;
  return arming;
}

}  // namespace convoy::mpi
