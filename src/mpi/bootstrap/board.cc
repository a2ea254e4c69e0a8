#include "mpi/bootstrap/board.h"

#include "base/settings.h"

namespace convoy::mpi {

std::optional<engine::Board> share_board(const OutOfBand& members, int world_rank) {
  using transport::SharedSegment;
  if (members.size() > engine::Desk::kMaxMembers) return std::nullopt;
  const uint64_t bytes = members.size() * sizeof(engine::Desk);
  std::unique_ptr<SharedSegment> segment;
  if (members.rank() == 0) segment = SharedSegment::create(bytes).value;
  struct Member {
    SharedSegment::Address address;
    int world_rank;
    Override mpi_aware;
  };
  const std::vector<Member> all = members.gather(Member{
      segment ? segment->address() : SharedSegment::Address{}, world_rank, settings().mpi_aware});
  if (members.rank() != 0) segment = SharedSegment::attach(all[0].address, bytes).value;
  // A rank that leaves its messages to MPI would never see a marker.
  if (!members.all(segment && all[0].mpi_aware == settings().mpi_aware)) return std::nullopt;
  std::vector<int> ranks(all.size());
  std::transform(all.begin(), all.end(), ranks.begin(),
                 [](const Member& member) { return member.world_rank; });
  return engine::Board(std::move(segment), std::move(ranks), world_rank);
}

}  // namespace convoy::mpi
