#include "tools/bench/contenders/mpi_call.h"

#include <cctype>

#include "tools/bench/setup/underneath.h"

namespace convoy::bench {
namespace {

void* find_function(Through way, const std::string& name) {
  if (way == Through::convoy) return dlsym(RTLD_DEFAULT, ("MPI_" + name).c_str());
  void* function = find_underneath(("PMPI_" + name).c_str());
  // Open MPI 4 has the persistent collectives as an extension.
  return function != nullptr ? function : find_underneath(("PMPIX_" + name).c_str());
}

std::string function_name(const Case& what) {
  std::string name = text(what.form == Form::nonblocking ? "i" : "", traits(what.collective).name,
                          what.form == Form::persistent ? "_init" : "");
  name[0] = static_cast<char>(std::toupper(name[0]));
  return name;
}

// What MPI refers to between calls.
struct Held {
  Held() = default;
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() {
    if (request != MPI_REQUEST_NULL) free_request(&request);
  }

  std::vector<int> counts;
  std::vector<int> places;
  std::vector<int> byte_places;
  std::vector<MPI_Datatype> types;
  MPI_Request request = MPI_REQUEST_NULL;
  int (*free_request)(MPI_Request*) = nullptr;
};

// The three forms of a collective differ only in their last arguments.
struct Binder {
  template <class... Arguments>
  Call operator()(Arguments... arguments) const {
    Call call;
    if (!has_request(form)) {
      const auto run = reinterpret_cast<int (*)(Arguments..., MPI_Comm)>(function);
      call.start = [=, *this] { run(arguments..., comm); };
      return call;
    }
    if (form == Form::nonblocking) {
      const auto run = reinterpret_cast<int (*)(Arguments..., MPI_Comm, MPI_Request*)>(function);
      call.start = [=, *this] { run(arguments..., comm, &held->request); };
    } else {
      reinterpret_cast<int (*)(Arguments..., MPI_Comm, MPI_Info, MPI_Request*)>(function)(
          arguments..., comm, MPI_INFO_NULL, &held->request);
      call.start = start_request();
    }
    call.finish = wait_for_request();
    return call;
  }

  std::function<void()> start_request() const {
    const auto start = reinterpret_cast<decltype(&MPI_Start)>(find_function(way, "Start"));
    return [start, held = held] { start(&held->request); };
  }

  std::function<void()> wait_for_request() const {
    const auto wait = reinterpret_cast<decltype(&MPI_Wait)>(find_function(way, "Wait"));
    return [wait, held = held] { wait(&held->request, MPI_STATUS_IGNORE); };
  }

  Through way;
  Form form;
  void* function;
  MPI_Comm comm;
  std::shared_ptr<Held> held;
};

}  // namespace

Call mpi_call(Through way, const Workload& workload, const MpiArguments& arguments) {
  using C = coll::Collective;
  const Case& what = workload.what();
  const auto [in, out, type, comm] = arguments;
  const Binder bind{way, what.form, find_function(way, function_name(what)), comm,
                    std::make_shared<Held>()};
  if (bind.function == nullptr) return {};

  const int n = workload.block();
  Held& held = *bind.held;
  held.free_request =
      reinterpret_cast<decltype(&MPI_Request_free)>(find_function(way, "Request_free"));
  held.counts.assign(workload.ranks(), n);
  held.types.assign(workload.ranks(), type);
  // Only a collective with a block for each rank has displacements, and so keeps them in range.
  for (uint64_t at = 0; at < what.bytes; at += workload.block_bytes()) {
    held.places.push_back(static_cast<int>(at / workload.element().bytes));
    held.byte_places.push_back(static_cast<int>(at));
  }
  const int* counts = held.counts.data();
  const int* places = held.places.data();
  MPI_Op sum = MPI_SUM;
  switch (what.collective) {
    case C::bcast:
      return bind(workload.rank() == 0 ? in : out, n, type, 0);
    case C::reduce:
      return bind(in, out, n, type, sum, 0);
    case C::allreduce:
    case C::reduce_scatter_block:
    case C::scan:
    case C::exscan:
      return bind(in, out, n, type, sum);
    case C::reduce_scatter:
      return bind(in, out, counts, type, sum);
    case C::gather:
    case C::scatter:
      return bind(in, n, type, out, n, type, 0);
    case C::gatherv:
      return bind(in, n, type, out, counts, places, type, 0);
    case C::scatterv:
      return bind(in, counts, places, type, out, n, type, 0);
    case C::allgather:
    case C::alltoall:
      return bind(in, n, type, out, n, type);
    case C::allgatherv:
      return bind(in, n, type, out, counts, places, type);
    case C::alltoallv:
      return bind(in, counts, places, type, out, counts, places, type);
    case C::alltoallw:
      return bind(in, counts, held.byte_places.data(), held.types.data(), out, counts,
                  held.byte_places.data(), held.types.data());
  }
  return {};
}

}  // namespace convoy::bench
