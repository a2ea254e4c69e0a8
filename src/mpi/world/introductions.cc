#include "mpi/world/introductions.h"

#include <utility>

#include "mpi/pmpi/real.h"

namespace convoy::mpi {
namespace {

// A greeting is the sender's address, or empty if it does not use UCX.
constexpr int kIntroductionTag = 3;
constexpr const char* kIntroduction = "an introduction to another node";

}  // namespace

std::optional<int> Introductions::find_greeting(int world_rank, int& bytes) {
  int found = 0;
  MPI_Status status{};
  check(real<shim::kIprobe>(world_rank, kIntroductionTag, own_, &found, &status), kIntroduction);
  if (found == 0) return std::nullopt;
  PMPI_Get_count(&status, MPI_BYTE, &bytes);
  return status.MPI_SOURCE;
}

std::optional<std::string> Introductions::take_greeting(int world_rank) {
  int bytes = 0;
  const std::optional<int> sender = find_greeting(world_rank, bytes);
  if (!sender) return std::nullopt;
  std::string address(bytes, '\0');
  check(real<shim::kRecv>(address.data(), bytes, MPI_BYTE, *sender, kIntroductionTag, own_,
                          MPI_STATUS_IGNORE),
        kIntroduction);
  return address;
}

Reason Introductions::introduce(p2p::Rendezvous& rendezvous, int member, gpu::Device& device) {
  const std::lock_guard lock(mutex_);
  const int world_rank = rendezvous.table().world_rank_of(member);
  const auto [entry, is_new] = met_.try_emplace(member);
  Acquaintance& peer = entry->second;
  transport::Ucx*& ucx = peer.network.ucx;
  if (is_new) {
    peer.network = networks_.for_messages(device);
    const std::string_view own = ucx != nullptr ? ucx->facts().address : std::string_view();
    check(real<shim::kIssend>(own.data(), static_cast<int>(own.size()), MPI_BYTE, world_rank,
                              kIntroductionTag, own_, &peer.greeting),
          kIntroduction);
  }
  if (peer.is_linked) return rendezvous.obstacle_on_link(member);
  if (ucx == nullptr && !is_new) return Reason::no_ucx;
  std::optional<std::string> address = take_greeting(world_rank);
  if (address && address->empty()) ucx = nullptr;
  if (ucx == nullptr) return Reason::no_ucx;
  if (address) {
    ucx->introduce(world_rank, std::move(*address));
    rendezvous.connect(*ucx, member, peer.network.takes_device_memory ? &device : nullptr);
    peer.is_linked = true;
  }
  return Reason::not_connected;
}

void Introductions::answer(p2p::Rendezvous& rendezvous, gpu::Device& device) {
  int bytes = 0;
  if (const std::optional<int> sender = find_greeting(MPI_ANY_SOURCE, bytes))
    introduce(rendezvous, p2p::Address::kRemote + *sender, device);
}

Reason Introductions::await(p2p::Rendezvous& rendezvous, int member, gpu::Device& device,
                            Waiter& waiter) {
  // The peer may be anywhere in its program, and may never answer.
  constexpr double kPatience = 2;
  Reason found = introduce(rendezvous, member, device);
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(met_.at(member).was_awaited, true)) return found;
  }
  Stopwatch waited;
  waiter.drive_until([&] { return found != Reason::not_connected || waited.seconds() > kPatience; },
                     [&] {
                       // In a ring, each is waiting for the next.
                       answer(rendezvous, device);
                       found = introduce(rendezvous, member, device);
                       return rendezvous.advance();
                     });
  return found;
}

// Each greeting is a synchronous send, so none is left when all have come to the barrier.
void Introductions::drain(Waiter& waiter) {
  const auto complete = [&](MPI_Request& request) {
    waiter.drive_until([&] { return is_complete(request, kIntroduction); },
                       [&] { return take_greeting(MPI_ANY_SOURCE).has_value(); });
  };
  for (auto& [member, peer] : met_) complete(peer.greeting);
  MPI_Request barrier = MPI_REQUEST_NULL;
  check(PMPI_Ibarrier(own_, &barrier), kIntroduction);
  complete(barrier);
}

}  // namespace convoy::mpi
