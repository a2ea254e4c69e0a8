#include "mpi/matching/edge_tags.h"

#include <mutex>

#include "base/immortal.h"

namespace convoy::mpi {
namespace {

struct TagPool {
  std::mutex mutex;
  int largest = 0;
  int next = 0;
  std::vector<int> free;
};

}  // namespace

MPI_Comm EdgeTags::comm_{};

void EdgeTags::open(MPI_Comm job, MPI_Comm own) {
  check(real<shim::kComm_dup>(own, &comm_), "MPI_Comm_dup");
  Addressing::give(comm_, 3);
  const int* largest = nullptr;
  int found = 0;
  PMPI_Comm_get_attr(job, MPI_TAG_UB, static_cast<void*>(&largest), &found);
  immortal<TagPool>().largest = found != 0 ? *largest : INT16_MAX;
}

void EdgeTags::close() { real<shim::kComm_free>(&comm_); }

EdgeTags::EdgeTags() {
  auto& pool = immortal<TagPool>();
  const std::lock_guard lock(pool.mutex);
  own_ = pool.free.empty() ? pool.next++ : pool.free.back();
  if (!pool.free.empty()) pool.free.pop_back();
}

EdgeTags::~EdgeTags() {
  auto& pool = immortal<TagPool>();
  const std::lock_guard lock(pool.mutex);
  pool.free.push_back(own_);
}

std::shared_ptr<const EdgeTags> EdgeTags::agree(const Bootstrap& ranks,
                                                const std::vector<int>& destinations) {
  const auto tags = std::make_shared<EdgeTags>();
  const std::vector<int> all = ranks.gather(tags->own_);
  if (*std::max_element(all.begin(), all.end()) > immortal<TagPool>().largest) return nullptr;
  for (const int rank : destinations)
    tags->destinations_.push_back(rank == MPI_PROC_NULL ? 0 : all[rank]);
  return tags;
}

}  // namespace convoy::mpi
