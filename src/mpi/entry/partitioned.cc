// Stages partitioned sends and receives, a partition at a time.
#include <mutex>

#include "mpi/comm/communicator.h"
#include "mpi/comm/record.h"
#include "mpi/entry/generic_entries.h"
#include "mpi/entry/serve.h"
#include "mpi/pmpi/awareness.h"
#include "mpi/request/request.h"
#include "mpi/request/request_table.h"
#include "mpi/staging/mirror.h"

namespace convoy::mpi {
namespace {

// Threads may work on different partitions at once.
class PartitionedOperation final : public Operation {
 public:
  // Puts the mirror into the call.
  PartitionedOperation(GenericCall& call, const BufferBlocks& side, const gpu::Place& place)
      : record_(call.site()),
        is_receive_(call.function == shim::kPrecv_init),
        place_(place),
        partitions_(call.at<int>(1)),
        bytes_each_(side.bytes() / partitions_) {
    const int64_t count = partitions_ * call.count_at(2);
    BufferArguments buffer{side.address(), count, side.type()->handle()};
    mirror(side, place, {false, false, false}, buffer, memory_);
    call.set(0, buffer.address);
    host_ = side.type()->operand(buffer.address, count);
    user_ = side.type()->operand(side.address(), count);
    if (user_.layout != nullptr) memory_.keep(user_.layout->shared_from_this());
  }

  int partitions() const { return partitions_; }
  Record* record() override { return &record_; }
  bool writes_back() const override { return is_receive_; }
  bool is_behind_program_stream() override {
    const std::lock_guard lock(mutex_);
    return !entry_.passed();
  }

  // Those that are out of range are MPI's to refuse.
  void download(const std::vector<int>& partitions, const Request& request) const {
    if (is_receive_ || !request.active()) return;
    gpu::Copier copier(stream_to_wait_for(request.communicator()));
    each_stretch(partitions, [&](uint64_t start, uint64_t bytes) {
      copier.download(host_.after(start), user_.after(start), bytes);
    });
    CallWaiter waiter = request.waiter();
    copier.finish(waiter);
  }

  // For a partition that MPI has. Returns false if the program's stream is still in its way.
  bool deliver(int partition, const Request& request) {
    const std::lock_guard lock(mutex_);
    if (!is_receive_ || !request.active()) return true;
    if (!entry_.passed()) return false;
    if (!delivered_.at(partition)) upload({partition});
    CallWaiter waiter = request.waiter();
    uploader_->finish(waiter);
    return true;
  }

 private:
  // Calls visit(start, bytes), with partitions that follow each other as one.
  template <class Visit>
  void each_stretch(const std::vector<int>& partitions, const Visit& visit) const {
    for (size_t first = 0, end = 1; first < partitions.size(); first = end++) {
      while (end < partitions.size() && partitions[end] == int64_t{partitions[end - 1]} + 1) ++end;
      if (partitions[first] >= 0 && partitions[end - 1] < partitions_)
        visit(partitions[first] * bytes_each_, (end - first) * bytes_each_);
    }
  }
  void upload(const std::vector<int>& partitions) {
    if (!uploader_) uploader_.emplace();
    each_stretch(partitions, [&](uint64_t start, uint64_t bytes) {
      uploader_->upload(user_.after(start), host_.after(start), bytes);
    });
    for (const int partition : partitions) delivered_[partition] = true;
  }

  int begin(Request& request) override {
    record_.restart();
    delivered_.assign(partitions_, false);
    if (is_receive_) entry_.capture(place_, stream_to_wait_for(request.communicator()));
    return MPI_SUCCESS;
  }
  void take_over(Arrival& arrival) override {
    is_writing_back_ = is_receive_ && arrival.error == MPI_SUCCESS;
  }
  bool working() const override { return is_writing_back_; }
  // The program may have changed the partitions that it has been told of.
  bool work(Request& /*request*/) override {
    const std::lock_guard lock(mutex_);
    if (!entry_.passed()) return false;
    std::vector<int> rest;
    for (int i = 0; i < partitions_; ++i) {
      if (!delivered_[i]) rest.push_back(i);
    }
    upload(rest);
    is_writing_back_ = !uploader_->is_finished();
    return !is_writing_back_;
  }
  void stop_working(const std::string& /*cause*/) override { is_writing_back_ = false; }
  void finish(Request& request) override {
    request.waiter().drive_until([&] { return !is_writing_back_; }, [&] { return work(request); },
                                 [&] { return is_behind_program_stream(); });
    record_.close({engine::Route::stage, Reason::unaware_mpi, {}, coll::Link::pinned},
                  bytes_each_ * partitions_);
  }

  Record record_;
  bool is_receive_;
  gpu::Place place_;
  int partitions_;
  uint64_t bytes_each_;
  Staging memory_;
  gpu::Operand host_;
  gpu::Operand user_;

  std::mutex mutex_;
  std::vector<bool> delivered_;
  gpu::EntryOrder entry_;
  std::optional<gpu::Copier> uploader_;
  bool is_writing_back_ = false;
};

// Managed memory is staged too, so that each partition waits for the program's stream.
int init_partitioned(GenericCall& call) {
  const int partitions = call.at<int>(1);
  BufferBlocks side;
  if (partitions <= 0 || device_pointers_pass() || call.get<int>('e') == MPI_PROC_NULL ||
      !side.describe_equal(call.at<void*>(0), partitions * call.count_at(2),
                           call.get<MPI_Datatype>('t'))) {
    return call.pass();
  }
  const gpu::Place place = side.survey();
  if (place.device == nullptr) return call.pass();
  auto request = std::make_unique<Request>(
      call.site(), std::make_unique<PartitionedOperation>(call, side, place));
  const int result = call.pass();
  if (result == MPI_SUCCESS) hand_out_around(call.site(), std::move(request));
  return result;
}

PartitionedOperation* partitioned_in(const Request* request) {
  return request != nullptr ? dynamic_cast<PartitionedOperation*>(&request->operation()) : nullptr;
}

// The request comes last.
int mark_ready(GenericCall& call) {
  const Request* request = requests::find(call.at<MPI_Request>(call.size() - 1));
  const PartitionedOperation* operation = partitioned_in(request);
  if (operation == nullptr) return call.pass();
  return guarded(call.function, request->comm(), [&] {
    const int first = call.at<int>(0);
    std::vector<int> partitions;
    if (call.function == shim::kPready_list) {
      if (const auto* list = call.at<const int*>(1); list != nullptr && first > 0)
        partitions.assign(list, list + first);
    } else {
      const int last = call.function == shim::kPready_range ? call.at<int>(1) : first;
      for (int i = std::max(first, 0); i <= last && i < operation->partitions(); ++i)
        partitions.push_back(i);
    }
    operation->download(partitions, *request);
    call.set(call.size() - 1, request->inner);
    return call.pass();
  });
}

int test_arrival(MPI_Request handle, int partition, int* flag) {
  const Request* request = requests::find(handle);
  PartitionedOperation* operation = partitioned_in(request);
  if (operation == nullptr) return real<shim::kParrived>(handle, partition, flag);
  const int result = real<shim::kParrived>(request->inner, partition, flag);
  if (result != MPI_SUCCESS || *flag == 0) return result;
  return guarded(shim::kParrived, request->comm(), [&] {
    *flag = operation->deliver(partition, *request) ? 1 : 0;
    return MPI_SUCCESS;
  });
}

}  // namespace

void serve_partitioned() {
  serve<shim::kPsend_init>(GenericEntries<shim::kPsend_init, guarding<init_partitioned>>::always);
  serve<shim::kPrecv_init>(GenericEntries<shim::kPrecv_init, guarding<init_partitioned>>::always);
  serve<shim::kPready>(GenericEntries<shim::kPready, mark_ready>::always);
  serve<shim::kPready_range>(GenericEntries<shim::kPready_range, mark_ready>::always);
  serve<shim::kPready_list>(GenericEntries<shim::kPready_list, mark_ready>::always);
  serve<shim::kParrived>(test_arrival);
}

}  // namespace convoy::mpi
