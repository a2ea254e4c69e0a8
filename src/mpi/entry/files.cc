// Stages reads and writes of files. A large one goes in chunks, all but the last by independent
// calls, since ranks with host buffers make a collective call only once.
#include <climits>
#include <map>

#include "base/immortal.h"
#include "mpi/comm/refusals.h"
#include "mpi/entry/generic_entries.h"
#include "mpi/entry/serve.h"
#include "mpi/pmpi/awareness.h"
#include "mpi/pmpi/errors.h"
#include "mpi/request/staged_call.h"
#include "mpi/staging/mirror.h"

namespace convoy::mpi {
namespace {

bool has_in_name(Function function, std::string_view word) {
  return std::string_view(name_of(function)).find(word) != std::string_view::npos;
}

struct FileView {
  explicit FileView(MPI_File file) {
    MPI_Offset start = 0;
    std::array<MPI_Datatype, 2> types{};
    std::array<char, MPI_MAX_DATAREP_STRING + 1> representation{};
    const int result =
        PMPI_File_get_view(file, &start, types.data(), &types[1], representation.data());
    if (result != MPI_SUCCESS) throw MpiError(result, "the file's view cannot be read");
    is_native = std::string_view(representation.data()) == "native";
    PMPI_Type_size(types[0], &etype_bytes);
    for (MPI_Datatype& type : types) {
      std::array<int, 4> envelope{};
      PMPI_Type_get_envelope(type, envelope.data(), &envelope[1], &envelope[2], &envelope[3]);
      if (envelope[3] != MPI_COMBINER_NAMED) real<shim::kType_free>(&type);
    }
    PMPI_File_get_atomicity(file, &is_atomic);
  }

  bool is_native = false;
  int is_atomic = 0;
  int etype_bytes = 0;
};

class FileAccess {
 public:
  FileAccess(GenericCall& call, size_t at, const BufferBlocks& side, const gpu::Place& place)
      : call_(call), at_(at), side_(side), place_(place) {}

  // Leaves in the call what MPI has still to do. Returns the error of an earlier chunk.
  int prepare(StagedCall& staged) {
    require_committed(side_);
    const FileView view(call_.get<MPI_File>('f'));
    if (!view.is_native) return keep_types(staged.staging);
    // Other ranks' data could come between the chunks of those.
    const bool is_whole = view.is_atomic != 0 || has_in_name(call_.function, "shared") ||
                          has_in_name(call_.function, "ordered");
    const uint64_t etype = std::max(view.etype_bytes, 1);
    const uint64_t chunk =
        is_whole ? side_.bytes() : std::max(round_down(gpu::kLargestPinnedBuffer, etype), etype);
    uint64_t done = 0;
    for (; side_.bytes() - done > chunk; done += chunk) {
      if (const int result = move_chunk(done, chunk, staged.earlier_bytes); result != MPI_SUCCESS)
        return result;
      if (has_offset()) call_.set(1, call_.at<MPI_Offset>(1) + chunk / etype);
    }
    const uint64_t rest = side_.bytes() - done;
    char* host = stage(done, rest, staged.staging);
    call_.set(at_, host);
    call_.set(at_ + 1, rest > INT_MAX ? 1 : rest);
    call_.set(at_ + 2, rest > INT_MAX ? make_packed_type(rest, 0, staged.staging) : MPI_BYTE);
    return MPI_SUCCESS;
  }

 private:
  bool has_offset() const { return at_ == 2; }
  bool reads_file() const { return has_in_name(call_.function, "read"); }

  // A read begins with a download too, as not every MPI's status tells where the file has ended.
  char* stage(uint64_t done, uint64_t bytes, Staging& staging) const {
    const gpu::Operand user =
        side_.type()->operand(side_.address(), side_.bytes() / side_.type()->size()).after(done);
    const gpu::Operand host{staging.lease(*place_.device, bytes)};
    staging.add_download(host, user, bytes, place_);
    if (reads_file()) staging.add_upload(host, user, bytes, place_);
    return host.address;
  }

  // MPI converts by them.
  int keep_types(Staging& staging) {
    BufferArguments buffer{side_.address(), call_.count_at(at_ + 1), side_.type()->handle()};
    mirror(side_, place_, {true, reads_file(), false}, buffer, staging);
    call_.set(at_, buffer.address);
    return MPI_SUCCESS;
  }

  int move_chunk(uint64_t done, uint64_t bytes, uint64_t& moved) const {
    Staging staging;
    CallWaiter waiter(call_.function);
    char* host = stage(done, bytes, staging);
    staging.download(waiter);
    GenericCall chunk = call_;
    chunk.function = has_offset() ? (reads_file() ? shim::kFile_read_at : shim::kFile_write_at)
                                  : (reads_file() ? shim::kFile_read : shim::kFile_write);
    MPI_Status status{};
    chunk.set(at_, host);
    chunk.set(at_ + 1, bytes);
    chunk.set(at_ + 2, MPI_BYTE);
    chunk.set(at_ + 3, &status);
    const int result = chunk.pass();
    if (result != MPI_SUCCESS) return result;
    moved += bytes_in(status);
    staging.start_write_back();
    staging.await_write_back(waiter);
    return result;
  }

  GenericCall& call_;
  size_t at_;
  const BufferBlocks& side_;
  gpu::Place place_;
};

// From their beginning to their end. A file has one at a time.
struct SplitCollectives {
  struct Begun {
    StagedCall staged;
    Word buffer;
  };

  std::mutex mutex;
  std::map<MPI_File, Begun> begun;
};

int begin_split(const GenericCall& call, size_t at, StagedCall staged) {
  CallWaiter waiter(call.function);
  staged.staging.download(waiter);
  const int result = call.pass();
  if (result != MPI_SUCCESS) return result;
  auto& all = immortal<SplitCollectives>();
  const std::lock_guard lock(all.mutex);
  all.begun.emplace(call.get<MPI_File>('f'),
                    SplitCollectives::Begun{std::move(staged), call.words[at]});
  return result;
}

int end_split(GenericCall& call) {
  auto& all = immortal<SplitCollectives>();
  std::unique_lock lock(all.mutex);
  const auto entry = all.begun.extract(call.get<MPI_File>('f'));
  lock.unlock();
  if (!entry) return call.pass();
  return guarded(call, [&] {
    auto& [staged, buffer] = entry.mapped();
    call.set(1, buffer);
    const int result = call.pass();
    auto* status = call.get<MPI_Status*>('u');
    if (status != MPI_STATUS_IGNORE) add_bytes(*status, staged.earlier_bytes);
    staged.start_write_back(result);
    CallWaiter waiter(call.function);
    staged.finish(waiter);
    return result;
  });
}

// The other ranks must not wait for this one.
void take_part_without_data(GenericCall call) {
  if (!call.has('B')) return;
  call.set(call.find('B'), 0);
  call.set(call.find('n'), 0);
  call.set(call.find('t'), MPI_BYTE);
  call.pass();
}

int access_file(GenericCall& call) {
  return guarded(call, [&] {
    const size_t at = call.find('n') - 1;
    BufferBlocks side;
    if (device_pointers_pass() || call.get<MPI_File>('f') == MPI_FILE_NULL ||
        (call.has('q') && call.site().request == nullptr) ||
        !side.describe_equal(call.at<void*>(at), call.count_at(at + 1),
                             call.get<MPI_Datatype>('t'))) {
      return call.pass();
    }
    const gpu::Place place = side.survey();
    if (!place.beyond_the_host) {
      await_program_stream(call.function, place);
      return call.pass();
    }

    StagedCall staged{{}, Record(call.site()), Reason::unaware_mpi, side.bytes()};
    int result = MPI_SUCCESS;
    try {
      result = FileAccess(call, at, side, place).prepare(staged);
    } catch (const std::exception&) {
      take_part_without_data(call);
      throw;
    }
    if (result != MPI_SUCCESS) {
      take_part_without_data(call);
      return result;
    }
    if (has_in_name(call.function, "begin")) return begin_split(call, at, std::move(staged));
    const uint64_t earlier_bytes = staged.earlier_bytes;
    result = run_staged(call.site(), std::move(staged), [&] { return call.pass(); });
    if (call.has('u') && call.get<MPI_Status*>('u') != MPI_STATUS_IGNORE)
      add_bytes(*call.get<MPI_Status*>('u'), earlier_bytes);
    return result;
  });
}

template <Function function>
void serve_file_function() {
  if constexpr (kArgumentKinds[function] == "f.u") {
    serve<function>(GenericEntries<function, end_split>::always);
  } else {
    serve<function>(GenericEntries<function, access_file>::unless_on_host);
  }
}

}  // namespace

void serve_files() {
#define CONVOY_SERVE(id, ...) serve_file_function<shim::id>();
  CONVOY_FILES(CONVOY_SERVE)
#undef CONVOY_SERVE
}

}  // namespace convoy::mpi
