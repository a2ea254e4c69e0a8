#include "transport/network/ucx.h"

#include "config.h"

#if CONVOY_HAVE_UCX

#include <cstdlib>
#include <map>
#include <utility>

#include "base/progress_thread.h"
#include "transport/network/ucx_library.h"

namespace convoy::transport {
namespace {

constexpr ucp_tag_t kTagBits = ~ucp_tag_t{0} << 32U;

ucp_tag_t full_tag(int tag, int sender) {
  return static_cast<ucp_tag_t>(tag) << 32U | static_cast<uint32_t>(sender);
}

constexpr ucs_memory_type_t memory_type_of(gpu::Vendor vendor) {
  return static_cast<ucs_memory_type_t>(traits(vendor).ucx_memory_type);
}
static_assert(memory_type_of(gpu::Vendor::cuda) == UCS_MEMORY_TYPE_CUDA &&
              memory_type_of(gpu::Vendor::rocm) == UCS_MEMORY_TYPE_ROCM);

gpu::Vendors vendors_among(uint64_t memory_types) {
  gpu::Vendors vendors = 0;
  for (const gpu::Vendor vendor : gpu::kVendors) {
    if (traits(vendor).ucx_memory_type < 0) continue;
    if ((memory_types & UCS_BIT(memory_type_of(vendor))) != 0) vendors |= only(vendor);
  }
  return vendors;
}

bool user_has_set(const char* option) {
  return std::getenv(text("UCX_", option).c_str()) != nullptr ||
         std::getenv(text("CONVOY_UCX_", option).c_str()) != nullptr;
}

class UcxWorker final : public Ucx {
 public:
  explicit UcxWorker(int world_rank) : world_rank_(world_rank) {}

  // Apart from the constructor, so that the destructor clears up after a failure.
  void create(const Job& job, const std::string& nic) {
    UcxLibrary::Settings given;
    if (!nic.empty()) given.emplace_back("NET_DEVICES", nic.c_str());
    context_ = ucx_.make_context(given, job.ranks, job.ranks_on_node);
    // Where UCX's words are strange, its having started on a fabric's card must do.
    const bool beyond_tcp = names_a_fabric(ucx_.describe(context_)).value_or(!nic.empty());
    if (!beyond_tcp) {
      // Over TCP a rendezvous spares no copy, and its handshakes queue behind the data.
      if (!user_has_set("RNDV_THRESH")) given.emplace_back("RNDV_THRESH", "inf");
      // Else the first message to a node that is cut off blocks for minutes, with the worker
      // locked. Before 1.17, ucp_config_modify takes the name without its transport's prefix.
      std::array<unsigned, 3> version{};
      ucx_.ucp_get_version(version.data(), &version[1], &version[2]);
      if (!user_has_set("TCP_CONN_NB"))
        given.emplace_back(version < std::array{1U, 17U, 0U} ? "CONN_NB" : "TCP_CONN_NB", "y");
      ucx_.ucp_cleanup(std::exchange(context_, nullptr));
      context_ = ucx_.make_context(given, job.ranks, job.ranks_on_node);
    }
    ucp_context_attr_t attributes{};
    attributes.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES;
    ucx_.check("ucp_context_query", ucx_.ucp_context_query(context_, &attributes));

    ucp_worker_params_t parameters{};
    parameters.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
    parameters.thread_mode = UCS_THREAD_MODE_SERIALIZED;
    ucx_.check("ucp_worker_create", ucx_.ucp_worker_create(context_, &parameters, &worker_));
    ucp_address_t* address = nullptr;
    size_t bytes = 0;
    ucx_.check("ucp_worker_get_address", ucx_.ucp_worker_get_address(worker_, &address, &bytes));
    facts_ = {ucx_.ucp_get_version_string(), std::string(reinterpret_cast<char*>(address), bytes),
              vendors_among(attributes.memory_types), beyond_tcp};
    ucx_.ucp_worker_release_address(worker_, address);
    sweeper_.emplace([this] { return sweep(); });
  }

  // No peer may be waiting for anything from this process any more.
  ~UcxWorker() override {
    sweeper_.reset();
    ucp_request_param_t at_once{};
    at_once.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
    at_once.flags = UCP_EP_CLOSE_FLAG_FORCE;
    for (auto& [number, peer] : peers_) {
      if (peer.endpoint == nullptr) continue;
      void* request = ucx_.ucp_ep_close_nbx(peer.endpoint, &at_once);
      if (!UCS_PTR_IS_PTR(request)) continue;
      while (ucx_.ucp_request_check_status(request) == UCS_INPROGRESS) {
        ucx_.ucp_worker_progress(worker_);
      }
      ucx_.ucp_request_free(request);
    }
    if (worker_ != nullptr) drop_unreceived();
    in_context_if_alive(device_, [&] {
      if (worker_ != nullptr) ucx_.ucp_worker_destroy(worker_);
      if (context_ != nullptr) ucx_.ucp_cleanup(context_);
    });
  }

  const Facts& facts() const override { return facts_; }
  bool works_without_mpi() const override { return true; }
  bool takes_memory_of(gpu::Vendor vendor) const override {
    return (facts_.device_memory & only(vendor)) != 0;
  }

  bool knows(int peer) override {
    const std::lock_guard lock(mutex_);
    return peers_.count(peer) > 0;
  }

  void introduce(int peer, std::string address) override {
    const std::lock_guard lock(mutex_);
    peers_.try_emplace(peer, Peer{std::move(address)});
  }

  std::shared_ptr<Registration> register_memory(gpu::Device& device, void* address,
                                                uint64_t bytes) override {
    ucp_mem_map_params_t parameters{};
    parameters.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                            UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE;
    parameters.address = address;
    parameters.length = bytes;
    parameters.memory_type = memory_type_of(device.vendor());
    ucp_mem_h handle = nullptr;
    ucs_status_t status = UCS_OK;
    const std::lock_guard lock(mutex_);
    device.within_context([&] { status = ucx_.ucp_mem_map(context_, &parameters, &handle); });
    if (status != UCS_OK) return nullptr;
    return {new Registration{&device, handle}, [this](const Registration* registration) {
              const std::lock_guard guard(mutex_);
              in_context_if_alive(registration->device, [&] {
                ucx_.ucp_mem_unmap(context_, static_cast<ucp_mem_h>(registration->handle));
              });
              delete registration;
            }};
  }

  Message send(int peer, int tag, const void* data, uint64_t bytes,
               const Registration* memory) override {
    return post(peer, memory, [&](ucp_ep_h endpoint, const ucp_request_param_t* parameters) {
      return ucx_.ucp_tag_send_nbx(endpoint, data, bytes, full_tag(tag, world_rank_), parameters);
    });
  }

  // It needs the endpoint only to learn of the peer's failure.
  Message receive(int peer, int tag, void* data, uint64_t bytes,
                  const Registration* memory) override {
    return post(peer, memory, [&](ucp_ep_h, const ucp_request_param_t* parameters) {
      return ucx_.ucp_tag_recv_nbx(worker_, data, bytes, full_tag(tag, peer), ~ucp_tag_t{0},
                                   parameters);
    });
  }

  void progress() override {
    const std::lock_guard lock(mutex_);
    attended_ = true;
    make_progress();
  }

  bool is_complete(Message& message) override {
    if (message.request == 0) return true;
    const std::lock_guard lock(mutex_);
    const ucs_status_t status = ucx_.ucp_request_check_status(request_of(message));
    if (status == UCS_INPROGRESS) {
      check_peer(message.peer, peers_.at(message.peer).status);
      return false;
    }
    release(message);
    check_peer(message.peer, status);
    return true;
  }

  void drop(Message& message) override {
    if (message.request == 0) return;
    const std::lock_guard lock(mutex_);
    ucx_.ucp_request_cancel(worker_, request_of(message));
    release(message);
  }

  std::optional<int> probe(int tag) override {
    const std::lock_guard lock(mutex_);
    ucp_tag_recv_info_t found{};
    if (ucx_.ucp_tag_probe_nb(worker_, full_tag(tag, 0), kTagBits, 0, &found) == nullptr) return {};
    return static_cast<int>(found.sender_tag & ~kTagBits);
  }

 private:
  struct Peer {
    std::string address;
    ucp_ep_h endpoint = nullptr;
    ucs_status_t status = UCS_OK;
  };

  static void* request_of(const Message& message) {
    return reinterpret_cast<void*>(message.request);
  }

  // UCX would warn of them, as of a peer's trial of a link that this process never took up.
  void drop_unreceived() {
    const ucp_request_param_t plain{};
    for (ucp_tag_recv_info_t found{}; ucx_.ucp_tag_probe_nb(worker_, 0, 0, 0, &found) != nullptr;) {
      void* request = ucx_.ucp_tag_recv_nbx(worker_, nullptr, 0, 0, 0, &plain);
      if (UCS_PTR_IS_PTR(request)) ucx_.ucp_request_free(request);
    }
  }

  void check_peer(int peer, ucs_status_t status) const {
    if (status == UCS_OK) return;
    fail("the connection to rank ", peer,
         " of MPI_COMM_WORLD failed (UCX: ", ucx_.ucs_status_string(status), ")");
  }

  ucp_ep_h endpoint_for(int number) {
    Peer& peer = peers_.at(number);
    if (peer.endpoint == nullptr && peer.status == UCS_OK) {
      ucp_ep_params_t parameters{};
      parameters.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                              UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
      parameters.address = reinterpret_cast<const ucp_address_t*>(peer.address.data());
      parameters.err_mode = UCP_ERR_HANDLING_MODE_PEER;
      parameters.err_handler = {[](void* whose, ucp_ep_h, ucs_status_t cause) {
                                  static_cast<Peer*>(whose)->status = cause;
                                },
                                &peer};
      const ucs_status_t status = ucx_.ucp_ep_create(worker_, &parameters, &peer.endpoint);
      if (status != UCS_OK) peer = {{}, nullptr, status};
    }
    check_peer(number, peer.status);
    return peer.endpoint;
  }

  template <class Start>
  Message post(int peer, const Registration* memory, const Start& start) {
    ucp_request_param_t parameters{};
    parameters.op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    parameters.memory_type =
        memory == nullptr ? UCS_MEMORY_TYPE_HOST : memory_type_of(memory->device->vendor());
    if (memory != nullptr) {
      parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
      parameters.memh = static_cast<ucp_mem_h>(memory->handle);
    }
    const std::lock_guard lock(mutex_);
    if (std::exchange(nap_, kBrisk) > 4 * kBrisk) sweeper_->expire();
    ucp_ep_h endpoint = endpoint_for(peer);
    void* request = nullptr;
    if (memory != nullptr) device_ = memory->device;
    in_context(memory != nullptr, [&] { request = start(endpoint, &parameters); });
    if (UCS_PTR_IS_ERR(request)) check_peer(peer, UCS_PTR_STATUS(request));
    const bool on_device = memory != nullptr && request != nullptr;
    device_messages_ += on_device ? 1 : 0;
    return {reinterpret_cast<uintptr_t>(request), peer, on_device ? memory->device : nullptr};
  }

  void release(Message& message) {
    ucx_.ucp_request_free(request_of(message));
    message.request = 0;
    device_messages_ -= message.device != nullptr ? 1 : 0;
  }

  // Before 1.19, UCX needs a current context whenever it may touch device memory.
  void in_context(bool needed, FunctionRef<void()> action) {
    needed ? device_->within_context(action) : action();
  }

  static void in_context_if_alive(gpu::Device* device, FunctionRef<void()> action) {
    device != nullptr && device->alive() ? device->within_context(action) : action();
  }

  bool make_progress() {
    unsigned events = 0;
    in_context(device_messages_ > 0, [&] { events = ucx_.ucp_worker_progress(worker_); });
    return events > 0;
  }

  // A message may be complete here while its end, or an acknowledgement that the peer waits for,
  // is still in UCX's buffers. The program, having left the collective, would never send that.
  std::chrono::microseconds sweep() {
    constexpr std::chrono::microseconds kDozing(250000);
    const std::lock_guard lock(mutex_);
    const bool busy = std::exchange(attended_, false) || make_progress();
    return nap_ = busy ? kBrisk : std::min(2 * nap_, kDozing);
  }

  static constexpr std::chrono::microseconds kBrisk{200};

  const UcxLibrary ucx_;
  int world_rank_;
  ucp_context_h context_ = nullptr;
  ucp_worker_h worker_ = nullptr;
  Facts facts_{};

  std::mutex mutex_;  // for the worker, and all below
  std::map<int, Peer> peers_;
  gpu::Device* device_ = nullptr;
  int device_messages_ = 0;

  bool attended_ = false;
  std::chrono::microseconds nap_ = kBrisk;
  std::optional<Timer> sweeper_;
};

std::unique_ptr<Ucx> make_worker(const Ucx::Job& job, const std::string& nic) {
  auto worker = std::make_unique<UcxWorker>(job.rank);
  const bool user_chose = user_has_set("NET_DEVICES");
  worker->create(job, user_chose ? "" : nic);
  // UCX may be unable to drive that NIC.
  if (user_chose || nic.empty() || worker->facts().beyond_tcp) return worker;
  fail("UCX does not use ", nic);
}

}  // namespace

Attempt<std::unique_ptr<Ucx>> Ucx::start(const Job& job, const std::string& nic) {
  try {
    return {make_worker(job, nic), {}};
  } catch (const std::runtime_error& error) {
    if (!nic.empty()) return start(job, "");
    return {nullptr, error.what()};
  }
}

}  // namespace convoy::transport

#else

convoy::Attempt<std::unique_ptr<convoy::transport::Ucx>> convoy::transport::Ucx::start(
    const Job& /*job*/, const std::string& /*nic*/) {
  return {nullptr, "Convoy was built without UCX's headers"};
}

#endif
