#include "mpi/window/attachments.h"

#include "mpi/pmpi/mpi_bootstrap.h"

namespace convoy::mpi {
namespace {

constexpr const char* kNotice = "a notice of attached memory";

}  // namespace

Attachments::Attachments(MPI_Comm comm, MPI_Win window, Waiter& waiter) : window_(window) {
  check(real<shim::kComm_dup>(comm, &comm_), "MPI_Comm_dup");
  PMPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN);
  PMPI_Comm_size(comm_, &size_);
  // So that two ranks' counts share no line.
  const auto bytes = static_cast<MPI_Aint>(round_up(size_ * sizeof *counts_, kCacheLine));
  check(real<shim::kWin_allocate>(bytes, int{sizeof *counts_}, MPI_Info{MPI_INFO_NULL}, comm_,
                                  &counts_, &counting_),
        "MPI_Win_allocate");
  PMPI_Win_set_errhandler(counting_, MPI_ERRORS_RETURN);
  std::fill_n(counts_, size_, 0);
  check(real<shim::kWin_lock_all>(int{MPI_MODE_NOCHECK}, counting_), "MPI_Win_lock_all");
  MpiBootstrap(comm_, waiter).all(true);
}

void Attachments::close(Waiter& waiter) {
  const std::lock_guard lock(mutex_);
  MpiBootstrap(comm_, waiter).all(true);
  for (int rank = 0; rank < size_; ++rank) {
    if (has_had_device_memory(rank)) catch_up_with(rank, waiter);
  }
  waiter.wait_until([&] { return has_sent_all(); });
  if (spare_byte_) real<shim::kWin_detach>(window_, spare_byte_.get());
  real<shim::kWin_unlock_all>(counting_);
  real<shim::kWin_free>(&counting_);
  real<shim::kComm_free>(&comm_);
}

bool Attachments::has_sent_all() {
  for (; !sent_.empty(); sent_.pop_front()) {
    std::vector<MPI_Request>& requests = sent_.front().requests;
    while (!requests.empty() && is_complete(requests.back(), kNotice)) requests.pop_back();
    if (!requests.empty()) return false;
  }
  return true;
}

void Attachments::tell(const std::vector<Region>& changes) {
  for (const Region& region : changes) {
    Sent& sent = sent_.emplace_back(Sent{{region, reinterpret_cast<int64_t>(spare_byte_.get())},
                                         std::vector<MPI_Request>(size_)});
    for (int rank = 0; rank < size_; ++rank) {
      check(real<shim::kIsend>(&sent.notice, int{sizeof(Notice)}, MPI_BYTE, rank, 0, comm_,
                               &sent.requests[rank]),
            kNotice);
    }
  }
  told_ += changes.size();
  int own = 0;
  PMPI_Comm_rank(comm_, &own);
  for (int rank = 0; rank < size_; ++rank) {
    check(
        real<shim::kPut>(&told_, 1, MPI_UINT64_T, rank, MPI_Aint{own}, 1, MPI_UINT64_T, counting_),
        kNotice);
  }
  check(real<shim::kWin_flush_all>(counting_), kNotice);
  has_sent_all();
}

void Attachments::add(const Region& region) {
  const std::lock_guard lock(mutex_);
  own_[region.begin] = region;
  if (told_ > 0) return tell({region});
  if (!region.is_on_device) return;
  spare_byte_ = std::make_unique<char>();
  check(real<shim::kWin_attach>(window_, spare_byte_.get(), MPI_Aint{1}), "MPI_Win_attach");
  std::vector<Region> all;
  all.reserve(own_.size());
  for (const auto& [begin, attached] : own_) all.push_back(attached);
  tell(all);
}

void Attachments::remove(int64_t begin) {
  const std::lock_guard lock(mutex_);
  if (own_.erase(begin) > 0 && told_ > 0) tell({{begin}});
}

Attachments::Known& Attachments::catch_up_with(int rank, Waiter& waiter) {
  Known& known = known_[rank];
  for (const uint64_t count = count_from(rank); known.notices < count; ++known.notices) {
    // MPI keeps it after a time-out.
    auto* notice = new Notice;
    MPI_Request request = MPI_REQUEST_NULL;
    check(real<shim::kIrecv>(notice, int{sizeof(Notice)}, MPI_BYTE, rank, 0, comm_, &request),
          kNotice);
    waiter.wait_until([&] { return is_complete(request, kNotice); });
    known.spare_byte = notice->spare_byte;
    known.regions[notice->region.begin] = notice->region;
    if (notice->region.bytes == 0) known.regions.erase(notice->region.begin);
    delete notice;
  }
  return known;
}

void Attachments::with_regions_of(int rank, Waiter& waiter, FunctionRef<void(const Regions&)> use) {
  const std::lock_guard lock(mutex_);
  use(catch_up_with(rank, waiter).regions);
}

void Attachments::insist_on_lock(int rank, Waiter& waiter) {
  std::unique_lock lock(mutex_);
  const MPI_Aint address = catch_up_with(rank, waiter).spare_byte;
  lock.unlock();
  char unused = 0;
  check(real<shim::kGet>(&unused, 1, MPI_BYTE, rank, address, 1, MPI_BYTE, window_), "MPI_Get");
  check(real<shim::kWin_flush>(rank, window_), "MPI_Win_flush");
}

}  // namespace convoy::mpi
