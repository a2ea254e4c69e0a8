// MPICH's names for queued calls. On a communicator that has a GPU's stream, the usual calls stay
// as they are. So the `_enqueue` ones go to a duplicate of it, which has convoy_enqueue=all.
#include <charconv>
#include <map>

#include "base/immortal.h"
#include "mpi/comm/call_waiter.h"
#include "mpi/comm/communicator.h"
#include "mpi/entry/generic_entries.h"
#include "mpi/entry/serve.h"

namespace convoy::mpi {
namespace {

// MPICH's own handles never have these upper bits, and its streams are ints.
constexpr int kFirstStream = 0x7c000000;
constexpr int kNullStream = 0x3c000000;

struct StreamComm {
  MPI_Comm queued;
  int stream;
};

struct Streams {
  std::mutex mutex;
  std::map<int, std::string> names;  // as convoy_stream takes them
  int made = 0;
  std::atomic<bool> has_comms = false;
  int key = MPI_KEYVAL_INVALID;
};

template <class... Arguments>
int call_served(Function function, Arguments... arguments) {
  return GenericCall{function, {word_of(arguments)...}}.call(served(function));
}

// MPIX_Info_set_hex writes the bytes of the handle in the order that they have in memory. MPICH 5
// writes a run of n zeros as [n].
std::string stream_named_in(MPI_Info info) {
  std::string digits = value_in(info, "value").value_or("");
  uint64_t swapped = 0;
  for (size_t zeros = 1; zeros <= sizeof swapped; ++zeros) {
    const std::string run = text("[", zeros, "]");
    for (size_t at = digits.find(run); at != std::string::npos; at = digits.find(run))
      digits.replace(at, run.size(), 2 * zeros, '0');
  }
  const char* end = digits.data() + digits.size();
  if (digits.size() != 2 * sizeof swapped ||
      std::from_chars(digits.data(), end, swapped, 16).ptr != end)
    throw MpiError(MPI_ERR_INFO_VALUE,
                   "the key `value` must hold the stream, as MPIX_Info_set_hex writes it");
  return text("0x", std::hex, __builtin_bswap64(swapped));
}

int create_stream(GenericCall& call) {
  const std::string type = value_in(call.get<MPI_Info>('i'), "type").value_or("");
  if ((type != "cudaStream_t" && type != "hipStream_t") || call.words[1] == 0) return call.pass();
  std::string name = stream_named_in(call.get<MPI_Info>('i'));
  auto& streams = immortal<Streams>();
  const std::lock_guard lock(streams.mutex);
  *call.at<int*>(1) = kFirstStream + streams.made++ % (1 << 26);
  streams.names[*call.at<int*>(1)] = std::move(name);
  return MPI_SUCCESS;
}

int free_stream(GenericCall& call) {
  int* stream = call.at<int*>(0);
  auto& streams = immortal<Streams>();
  std::unique_lock lock(streams.mutex);
  const bool is_own = stream != nullptr && streams.names.erase(*stream) > 0;
  lock.unlock();
  if (!is_own) return call.pass();
  *stream = kNullStream;
  return MPI_SUCCESS;
}

std::optional<std::string> name_of_stream(int stream) {
  auto& streams = immortal<Streams>();
  const std::lock_guard lock(streams.mutex);
  const auto found = streams.names.find(stream);
  return found == streams.names.end() ? std::nullopt : std::optional(found->second);
}

int key_of_stream_comms() {
  const auto forget = [](MPI_Comm, int, void* attribute, void*) {
    const std::unique_ptr<StreamComm> state(static_cast<StreamComm*>(attribute));
    return call_served(shim::kComm_free, &state->queued);
  };
  auto& streams = immortal<Streams>();
  const std::lock_guard lock(streams.mutex);
  if (streams.key == MPI_KEYVAL_INVALID)
    check(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &streams.key, nullptr),
          "MPI_Comm_create_keyval");
  return streams.key;
}

// Null unless it has a GPU's stream on some rank.
const StreamComm* stream_comm_of(MPI_Comm comm) {
  void* state = nullptr;
  int found = 0;
  if (comm != MPI_COMM_NULL) PMPI_Comm_get_attr(comm, key_of_stream_comms(), &state, &found);
  return found != 0 ? static_cast<StreamComm*>(state) : nullptr;
}

// A split copies none of the program's attributes, and neither does MPICH's function.
int copy_with_stream(MPI_Comm comm, const std::string& stream, const char* enqueue,
                     MPI_Comm& made) {
  const int result = call_served(shim::kComm_split, comm, 0, 0, &made);
  if (result != MPI_SUCCESS) return result;
  MPI_Info info = MPI_INFO_NULL;
  check(PMPI_Info_create(&info), "MPI_Info_create");
  PMPI_Info_set(info, "convoy_stream", stream.c_str());
  PMPI_Info_set(info, "convoy_enqueue", enqueue);
  const int set = call_served(shim::kComm_set_info, made, info);
  PMPI_Info_free(&info);
  if (set != MPI_SUCCESS) call_served(shim::kComm_free, &made);
  return set;
}

int create_comm(GenericCall& call) {
  MPI_Comm parent = call.site().comm;
  Communicator* state = Communicator::of(parent);
  if (state == nullptr || state->obstacle() != Reason::none || call.get<MPI_Comm*>('o') == nullptr)
    return call.pass();
  const std::optional<std::string> name = name_of_stream(call.at<int>(1));
  CallWaiter waiter(call.function, state);
  if (MpiBootstrap(parent, waiter).all(!name)) return call.pass();
  MPI_Comm& made = *call.get<MPI_Comm*>('o');
  auto attribute = std::make_unique<StreamComm>(StreamComm{MPI_COMM_NULL, call.at<int>(1)});
  int result = copy_with_stream(parent, name.value_or("default"), "all", attribute->queued);
  if (result == MPI_SUCCESS)
    result = copy_with_stream(parent, name.value_or("default"), "false", made);
  if (result != MPI_SUCCESS) return result;
  immortal<Streams>().has_comms = true;
  return PMPI_Comm_set_attr(made, key_of_stream_comms(), attribute.release());
}

int get_stream(GenericCall& call) {
  const StreamComm* state = stream_comm_of(call.site().comm);
  if (state == nullptr || call.words[2] == 0) return call.pass();
  *call.at<int*>(2) = call.at<int>(1) == 0 ? state->stream : kNullStream;
  return MPI_SUCCESS;
}

template <Function plain>
int enqueue(GenericCall& call) {
  const StreamComm* state = stream_comm_of(call.site().comm);
  if (state == nullptr) return call.pass();
  MPI_Errhandler handler{};
  PMPI_Comm_get_errhandler(call.site().comm, &handler);
  PMPI_Comm_set_errhandler(state->queued, handler);
  PMPI_Errhandler_free(&handler);
  call.set(call.find('c'), state->queued);
  return call.call(served(static_cast<Function>(plain + (is_wide(call.function) ? 1 : 0))));
}

// Without GPU support, MPICH can have queued no request itself.
template <Function plain>
int enqueue_wait(GenericCall& call) {
  return immortal<Streams>().has_comms ? call.call(served(plain)) : call.pass();
}

template <Function function, GenericHandler* handler>
void serve_by() {
  serve<function>(GenericEntries<function, guarding<handler>>::always);
}

template <Function function, Function plain>
void serve_enqueued() {
  serve_by<function, enqueue<plain>>();
  serve_by<static_cast<Function>(function + 1), enqueue<plain>>();
}

}  // namespace

void serve_mpich_streams() {
  using namespace shim;  // NOLINT(google-build-using-namespace)
  serve_by<kXStream_create, create_stream>();
  serve_by<kXStream_free, free_stream>();
  serve_by<kXStream_comm_create, create_comm>();
  serve_by<kXComm_get_stream, get_stream>();
  serve_enqueued<kXSend_enqueue, kSend>();
  serve_enqueued<kXIsend_enqueue, kIsend>();
  serve_enqueued<kXRecv_enqueue, kRecv>();
  serve_enqueued<kXIrecv_enqueue, kIrecv>();
  serve_enqueued<kXAllreduce_enqueue, kAllreduce>();
  serve_by<kXWait_enqueue, enqueue_wait<kWait>>();
  serve_by<kXWaitall_enqueue, enqueue_wait<kWaitall>>();
}

}  // namespace convoy::mpi
