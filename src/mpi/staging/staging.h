#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "gpu/copy/copier.h"
#include "gpu/copy/entry_order.h"
#include "gpu/copy/round_trip.h"

namespace convoy::mpi {

// The host buffers that MPI gets in place of a call's device buffers, and the copies to and from
// them. It needs nothing of the program's but those buffers, so it may outlast its datatypes.
class Staging {
 public:
  // Work on the host, just before the MPI call and just after it.
  class Filter {
   public:
    virtual ~Filter() = default;
    virtual void before() = 0;
    virtual void after() = 0;
  };
  void set_filter(std::unique_ptr<Filter> filter) { filter_ = std::move(filter); }

  void follow(const gpu::ProgramStream& stream) { stream_ = stream; }
  bool empty() const { return buffers_.empty() && !filter_; }

  // Or else it only converts.
  bool has_device_buffers() const { return !buffers_.empty(); }

  bool writes_back() const { return !uploads_.copies.empty() || filter_; }

  // It is `dense` unless gaps take up most of it.
  char* lease(gpu::Device& device, uint64_t bytes, bool dense = true);
  // `place` is where the program's end lies.
  void add_download(const gpu::Operand& host, const gpu::Operand& user, uint64_t bytes,
                    const gpu::Place& place);
  void add_upload(const gpu::Operand& host, const gpu::Operand& user, uint64_t bytes,
                  const gpu::Place& place);
  // Something else that MPI uses until the call is complete.
  void keep(std::shared_ptr<const void> thing) { kept_.push_back(std::move(thing)); }

  // Makes the copies around a blocking call in one launch, in place of all below. Nothing if they
  // do not suit that; the call is then not made. Returns the call's error code.
  std::optional<int> make_round_trip(FunctionRef<int()> call, Waiter& waiter);

  // Comes before the MPI call.
  void download(Waiter& waiter);
  // The rest comes after it. Each upload stops after `most` bytes.
  void start_write_back(uint64_t most = UINT64_MAX);
  bool is_written_back();
  void await_write_back(Waiter& waiter);
  bool is_behind_program_stream() { return !entry_.passed(); }

 private:
  friend class JointDownload;

  struct Copy {
    gpu::Operand host;
    gpu::Operand user;
    uint64_t bytes;
  };
  struct Direction {
    std::vector<Copy> copies;
    gpu::Place place;
  };

  void add(Direction& direction, const Copy& copy, const gpu::Place& place);

  std::vector<gpu::HostBuffer> buffers_;
  std::vector<std::shared_ptr<const void>> kept_;
  std::unique_ptr<Filter> filter_;
  Direction downloads_;
  bool is_downloaded_ = false;  // with others
  Direction uploads_;
  gpu::ProgramStream stream_;
  gpu::EntryOrder entry_;
  std::optional<uint64_t> to_upload_;  // of each copy, once the program's stream allows
  std::optional<gpu::Copier> uploader_;
};

}  // namespace convoy::mpi
