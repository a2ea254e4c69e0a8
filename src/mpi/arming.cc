#include "mpi/arming.h"

#include "base/log.h"
#include "mpi/real.h"
#include "mpi/world.h"

namespace convoy::mpi {

using engine::Reason;
using transport::SharedSegment;

Arming arm(MPI_Comm comm, const Membership& membership, uint64_t most_scratch) {
  const auto [rank, size, peers, inter] = membership;
  engine::Resources& resources = World::get()->resources();
  engine::Budget::Grant grant = resources.shared_scratch.grant(most_scratch);
  auto scratch = static_cast<int64_t>(grant.bytes());
  combine_across(comm, MPI_MIN, &scratch, 1);
  if (scratch == 0) {
    if (rank == 0) {
      say_once(
          "a communicator or persistent request gets no scratch, so its calls are staged. "
          "Free others, or raise CONVOY_SCRATCH.");
    }
    return {nullptr, Reason::scratch_cap};
  }
  grant.shrink_to(scratch);

  const uint64_t bytes = transport::Node::segment_bytes(size, scratch);
  SharedSegment::Result segment;
  SharedSegment::Address address;
  if (rank == 0) segment = SharedSegment::create(bytes);
  if (segment.value) address = segment.value->address();
  broadcast_bytes(comm, &address, sizeof address);
  if (rank != 0 && address.id >= 0) segment = SharedSegment::attach(address, bytes);

  int64_t first_refused = segment.value ? size : rank;
  combine_across(comm, MPI_MIN, &first_refused, 1);
  if (first_refused == size) {
    auto engine = std::make_unique<engine::Engine>(resources, std::move(segment.value), rank, size,
                                                   std::move(grant), most_scratch);
    return {std::make_shared<engine::Worklist>(std::move(engine), World::get()->helper()),
            Reason::none};
  }
  if (first_refused == rank) {
    say_once(text("cannot share memory with the other ranks (", segment.refusal,
                  "), so calls are staged. Check the System V limits (ipcs -l), and that the ranks"
                  " share an IPC namespace."));
  }
  return {nullptr, Reason::no_shared_memory};
}

}  // namespace convoy::mpi
