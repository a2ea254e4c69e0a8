// Makes and frees windows, and attaches memory to them.
#include "base/settings.h"
#include "mpi/comm/communicator.h"
#include "mpi/entry/generic_entries.h"
#include "mpi/entry/serve.h"
#include "mpi/pmpi/awareness.h"
#include "mpi/pmpi/errors.h"
#include "mpi/request/staged_call.h"
#include "mpi/window/window.h"

namespace convoy::mpi {
namespace {

// It is nowhere if MPI is GPU-aware. Managed memory may go to MPI, once the stream is done with it.
gpu::Place place_of_memory(Function function, const void* memory, int64_t bytes) {
  if (bytes <= 0 || device_pointers_pass()) return {};
  const gpu::Place place = gpu::Place::of(gpu::locate(memory));
  if (!place.beyond_the_host) await_program_stream(function, place);
  return place;
}

// Whether Convoy may make collectives of its own in this call.
bool all_have_convoy(Communicator& comm) {
  return comm.obstacle() == Reason::none && World::get()->all_see_every_call() &&
         !gpu::ccl::inside_ccl();
}

// Collective. Null on all ranks if they have no connections that work without MPI.
std::shared_ptr<rma::Window> make_engine(const Bootstrap& ranks, gpu::Device* device) {
  World& world = *World::get();
  std::unique_ptr<transport::Team> team = form_team(ranks, world.peers(), world.networks(), device,
                                                    transport::Team::Purpose::voted_calls)
                                              .team;
  if (!team || (team->channel() != nullptr && !team->channel()->network().works_without_mpi()))
    return nullptr;
  auto engine = std::make_shared<rma::Window>(std::move(team));
  ranks.all(true);
  return engine;
}

int create_window(GenericCall& call) {
  const MPI_Comm comm = call.site().comm;
  Communicator* state = Communicator::of(comm);
  if (state == nullptr) return call.pass();
  char* base = call.at<char*>(0);
  Region own{reinterpret_cast<int64_t>(base), call.count_at(1),
             std::max<int64_t>(call.count_at(2), 1)};
  const gpu::Place place = place_of_memory(call.function, base, own.bytes);
  gpu::Device* device = place.device;
  CallWaiter waiter(call.function, state);
  const MpiBootstrap ranks(comm, waiter);
  const bool is_agreed = all_have_convoy(*state);
  if (is_agreed ? ranks.all(!place.beyond_the_host) : !place.beyond_the_host) return call.pass();

  std::shared_ptr<rma::Window> engine = is_agreed ? make_engine(ranks, device) : nullptr;
  if (engine && !ranks.all(engine->start_serving())) std::exchange(engine, nullptr)->close();
  auto window = std::make_unique<Window>(comm, false, engine);
  // The other ranks must not be left waiting for one whose GPU or memory fails.
  std::string trouble;
  try {
    if (engine ? device != nullptr : place.beyond_the_host) {
      if (engine) engine->prepare(*device, waiter);
      own.shadow = window->memory.add(*device, base, own.bytes, !engine, waiter).shadow;
      own.is_on_device = true;
      window->base_and_size.emplace(base, own.bytes);
      engine ? call.set(1, 0) : call.set(0, own.shadow);
    }
  } catch (const std::exception& error) {
    trouble = error.what();
  }
  if (is_agreed) trouble = ranks.first_error_text(trouble);
  if (!trouble.empty()) fail(trouble);
  if (is_agreed) window->parts = ranks.gather(own);
  const int result = call.pass();
  if (result == MPI_SUCCESS) Window::adopt(*call.at<MPI_Win*>(5), std::move(window));
  return result;
}

bool may_attach_device_memory() {
  if (gpu::any_runtime()) return !device_pointers_pass();
  return (World::get()->began_with_gpus() || settings().arm) &&
         std::none_of(gpu::kVendors.begin(), gpu::kVendors.end(), mpi_is_aware_of);
}

int create_dynamic_window(GenericCall& call) {
  const MPI_Comm comm = call.site().comm;
  const int result = call.pass();
  if (result != MPI_SUCCESS || !all_have_convoy(*Communicator::of(comm))) return result;
  CallWaiter waiter(call.function, Communicator::of(comm));
  const MpiBootstrap ranks(comm, waiter);
  struct {
    int64_t may_attach;
    int64_t has_started_gpus;
    Spread node;
  } most{may_attach_device_memory(), gpu::any_driver_runs() || settings().arm, {}};
  most.node.set(2 * static_cast<uint64_t>(World::get()->node()));
  ranks.combine(Fold::max, most);
  if (most.may_attach == 0) return result;
  // Across nodes it takes UCX and its threads, which merely linking a GPU's runtime must not cost.
  const bool connects = !most.node.differs() || most.has_started_gpus != 0;
  const bool names_gpu = gpu::any_driver_runs() && World::get()->networks().must_know_gpu();
  gpu::Device* current = names_gpu ? gpu::owner_of_stream(nullptr) : nullptr;
  auto window =
      std::make_unique<Window>(comm, true, connects ? make_engine(ranks, current) : nullptr);
  const MPI_Win handle = *call.at<MPI_Win*>(2);
  window->attachments.emplace(comm, handle, waiter);
  Window::adopt(handle, std::move(window));
  return result;
}

int attach_to_window(GenericCall& call) {
  Window* window = Window::of(call.get<MPI_Win>('w'));
  char* base = call.at<char*>(1);
  Region region{reinterpret_cast<int64_t>(base), call.count_at(2)};
  const gpu::Place place = place_of_memory(call.function, base, region.bytes);
  gpu::Device* device = place.beyond_the_host ? place.device : nullptr;
  if (window != nullptr && !window->is_dynamic) {
    call.set(2, 0);
    return call.pass();  // for its error
  }
  if (device != nullptr &&
      (window == nullptr || (window->engine && !window->engine->start_serving()))) {
    throw MpiError(
        MPI_ERR_RMA_ATTACH,
        "this window was made for host memory alone. Load the GPU's runtime before making "
        "it, or set CONVOY_ARM=1; and make it on a communicator within one job.");
  }
  if (window == nullptr) return call.pass();
  CallWaiter waiter = window->waiter_for(call.function);
  if (device != nullptr) {
    if (window->engine) window->engine->prepare(*device, waiter);
    region = window->memory.add(*device, base, region.bytes, !window->engine, waiter);
    call.set(1, region.shadow);
  }
  const int result = device != nullptr && window->engine ? MPI_SUCCESS : call.pass();
  if (result != MPI_SUCCESS && device != nullptr) window->memory.remove(base, waiter);
  if (result == MPI_SUCCESS && region.bytes > 0) window->attachments->add(region);
  return result;
}

int detach_from_window(GenericCall& call) {
  Window* window = Window::of(call.get<MPI_Win>('w'));
  if (window == nullptr || !window->is_dynamic) return call.pass();
  const void* base = call.at<const void*>(1);
  const std::optional<Region> on_device = window->memory.find(base);
  if (on_device) call.set(1, on_device->shadow);
  const int result = on_device && window->engine ? MPI_SUCCESS : call.pass();
  if (result != MPI_SUCCESS) return result;
  window->attachments->remove(reinterpret_cast<int64_t>(base));
  if (!on_device) return result;
  CallWaiter waiter = window->waiter_for(call.function);
  if (window->engine) window->engine->revoke_mappings(waiter);
  window->memory.remove(base, waiter);
  return result;
}

int get_window_attribute(MPI_Win handle, int key, void** value, int* flag) {
  static int separate = MPI_WIN_SEPARATE;
  const int result = real<shim::kWin_get_attr>(handle, key, value, flag);
  Window* window = Window::of(handle);
  if (result != MPI_SUCCESS || window == nullptr || *flag == 0) return result;
  if (key == MPI_WIN_BASE && window->base_and_size) *value = window->base_and_size->first;
  if (key == MPI_WIN_SIZE && window->base_and_size) *value = &window->base_and_size->second;
  if (key == MPI_WIN_MODEL && window->memory.has_shadows()) *value = &separate;
  return result;
}

// No rank may leave while another has its memory mapped, or still needs its answer.
int close_window(Window& window) {
  CallWaiter waiter = window.waiter_for(shim::kWin_free);
  window.epochs.require_none();
  if (window.engine) window.engine->stop_accessing(waiter);
  if (window.keeps_epochs()) window.engine->barrier(waiter);
  if (window.attachments) window.attachments->close(waiter);
  return MPI_SUCCESS;
}

int free_window(MPI_Win* handle) {
  Window* window = handle != nullptr ? Window::of(*handle) : nullptr;
  if (window == nullptr) return real<shim::kWin_free>(handle);
  const int closed = guarded_on(shim::kWin_free, *handle, [&] { return close_window(*window); });
  if (closed != MPI_SUCCESS) return closed;
  // Its handle may be another thread's as soon as MPI has freed it.
  const std::unique_ptr<Window> freed = Window::take(*handle);
  const int result = real<shim::kWin_free>(handle);
  if (result != MPI_SUCCESS) return result;
  return guarded(shim::kWin_free, MPI_COMM_NULL, [&] {
    CallWaiter waiter = freed->waiter_for(shim::kWin_free);
    freed->memory.collect(waiter);
    return MPI_SUCCESS;
  });
}

}  // namespace

void serve_windows() {
  serve<shim::kWin_create>(GenericEntries<shim::kWin_create, guarding<create_window>>::always);
  serve<shim::kWin_create_c>(GenericEntries<shim::kWin_create_c, guarding<create_window>>::always);
  serve<shim::kWin_create_dynamic>(
      GenericEntries<shim::kWin_create_dynamic, guarding<create_dynamic_window>>::always);
  serve<shim::kWin_attach>(GenericEntries<shim::kWin_attach, guarding<attach_to_window>>::always);
  serve<shim::kWin_detach>(GenericEntries<shim::kWin_detach, guarding<detach_from_window>>::always);
  serve<shim::kWin_get_attr>(get_window_attribute);
  serve<shim::kWin_free>(free_window);
}

}  // namespace convoy::mpi
