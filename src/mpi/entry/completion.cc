// The functions that take requests. Each leaves MPI's requests, and the inner ones of Convoy's, to
// the MPI function of the same name.
#include <tuple>
#include <utility>

#include "mpi/entry/serve.h"
#include "mpi/message/host_messages.h"
#include "mpi/pmpi/errors.h"
#include "mpi/pmpi/real.h"
#include "mpi/request/host_array.h"
#include "mpi/request/queued_request.h"
#include "mpi/request/request_array.h"
#include "mpi/request/request_table.h"
#include "mpi/staging/joint_download.h"

namespace convoy::mpi {
namespace {

// Arrays are const in Request_get_status_all and its kin, but nothing writes to them there.
using Handles = MPI_Request*;

// The program's statuses, or stand-ins if it ignores them: a staged receive needs its own.
class Statuses {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): MPI sets what is read
  Statuses(MPI_Status* given, int count)
      : many_(given == MPI_STATUSES_IGNORE && count > kFew ? count : 0),
        all_(given != MPI_STATUSES_IGNORE ? given
             : count > kFew               ? many_.data()
                                          : few_.data()) {}
  Statuses(const Statuses&) = delete;
  Statuses& operator=(const Statuses&) = delete;

  MPI_Status* data() const { return all_; }

  // Completes the requests, given what MPI returned, and returns the same for them all.
  template <class Array, class Index>
  int complete(Array& array, int count, int result, const Index& index_of) {
    bool failed = result != MPI_SUCCESS;
    if (failed && class_of(result) != MPI_ERR_IN_STATUS) return result;
    const auto reported = [&](int i) {
      return result == MPI_SUCCESS ? MPI_SUCCESS : all_[i].MPI_ERROR;
    };
    const auto is_pending = [&](int i) {
      return reported(i) != MPI_SUCCESS && class_of(reported(i)) == MPI_ERR_PENDING;
    };
    for (int i = 0; i < count; ++i) {
      if (!is_pending(i)) array.arrive(index_of(i), all_[i], reported(i));
    }
    for (int i = 0; i < count; ++i) {
      if (is_pending(i)) continue;
      const int error = array.complete(index_of(i), all_[i], reported(i));
      // MPI defines the field only if some request has failed.
      if (error != MPI_SUCCESS && !std::exchange(failed, true)) {
        for (int earlier = 0; earlier < i; ++earlier) all_[earlier].MPI_ERROR = MPI_SUCCESS;
      }
      if (failed) all_[i].MPI_ERROR = error;
    }
    return failed ? MPI_ERR_IN_STATUS : MPI_SUCCESS;
  }

 private:
  static constexpr int kFew = 64;

  std::array<MPI_Status, kFew> few_;
  std::vector<MPI_Status> many_;
  MPI_Status* all_;
};

template <Function function, Mode mode>
int all(int count, Handles handles, int* flag, MPI_Status* given) {
  RequestArray array(count, handles, mode, Round::Goal::all);
  Statuses statuses(given, count);
  int result = MPI_SUCCESS;
  if constexpr (mode == Mode::wait) {
    array.advance_until([&] { return !array.any_running(); });
    result = real<function>(count, array.for_mpi(), statuses.data());
  } else {
    array.advance();
    *flag = 0;
    if (!array.any_running())
      result = real<function>(count, array.for_mpi(), flag, statuses.data());
    if (*flag == 0 && result == MPI_SUCCESS) return result;
  }
  return statuses.complete(array, count, result, [](int i) { return i; });
}

// Calls ask(status) for MPI's part, which sets the flag and the index as MPI_Testany does.
int test_any(RequestArray& array, int* index, int* flag, MPI_Status* given,
             FunctionRef<int(MPI_Status*)> ask) {
  MPI_Status own{};
  MPI_Status* status = given == MPI_STATUS_IGNORE ? &own : given;
  for (int i = 0; i < array.size(); ++i) {
    if (!array.is_hidden_and_done(i)) continue;
    *index = i;
    *flag = 1;
    return array.complete(i, *status, MPI_SUCCESS);
  }
  *index = MPI_UNDEFINED;
  *flag = 0;
  const int result = ask(status);
  if (*index != MPI_UNDEFINED) return array.complete(*index, *status, result);
  if (array.any_hidden()) *flag = 0;
  return result;
}

template <Function function, Mode mode>
int any(int count, Handles handles, int* index, int* flag, MPI_Status* status) {
  RequestArray array(count, handles, mode, Round::Goal::any);
  array.advance();
  return test_any(array, index, flag, status, [&](MPI_Status* filled) {
    return real<function>(count, array.for_mpi(), index, flag, filled);
  });
}

int wait_any(int count, Handles handles, int* index, MPI_Status* status) {
  RequestArray array(count, handles, Mode::wait, Round::Goal::any);
  const bool may_block = !array.any_hidden();
  int flag = 0;
  int result = MPI_SUCCESS;
  array.advance_until([&] {
    result = test_any(array, index, &flag, status, [&](MPI_Status* filled) {
      return may_block ? real<shim::kWaitany>(count, array.for_mpi(), index, filled)
                       : real<shim::kTestany>(count, array.for_mpi(), index, &flag, filled);
    });
    return may_block || flag != 0 || result != MPI_SUCCESS;
  });
  return result;
}

template <Function function>
int test_some(RequestArray& array, int* done, int* indices, Statuses& statuses) {
  *done = 0;
  const int result = real<function>(array.size(), array.for_mpi(), done, indices, statuses.data());
  if (*done == MPI_UNDEFINED && !array.any_hidden()) return result;
  if (*done == MPI_UNDEFINED) *done = 0;
  for (int i = 0; i < array.size(); ++i) {
    if (!array.is_hidden_and_done(i)) continue;
    statuses.data()[*done].MPI_ERROR = MPI_SUCCESS;
    indices[(*done)++] = i;
  }
  return statuses.complete(array, *done, result, [&](int i) { return indices[i]; });
}

template <Function function, Mode mode>
int some(int count, Handles handles, int* done, int* indices, MPI_Status* given) {
  RequestArray array(count, handles, mode, Round::Goal::any);
  Statuses statuses(given, count);
  if (mode != Mode::wait) array.advance();
  if (mode != Mode::wait || !array.any_hidden()) {
    return test_some<function>(array, done, indices, statuses);
  }
  int result = MPI_SUCCESS;
  array.advance_until([&] {
    result = test_some<shim::kTestsome>(array, done, indices, statuses);
    return *done != 0 || result != MPI_SUCCESS;
  });
  return result;
}

int wait_all(int count, Handles handles, MPI_Status* statuses) {
  return all<shim::kWaitall, Mode::wait>(count, handles, nullptr, statuses);
}

int wait_one(Handles handle, MPI_Status* status) {
  RequestArray array(1, handle, Mode::wait, Round::Goal::all);
  array.advance_until([&] { return !array.any_running(); });
  int index = 0;
  int flag = 0;
  return test_any(array, &index, &flag, status, [&](MPI_Status* filled) {
    index = 0;
    return real<shim::kWait>(array.for_mpi(), filled);
  });
}

template <Mode mode>
int test_one(Handles handle, int* flag, MPI_Status* status) {
  RequestArray array(1, handle, mode, Round::Goal::all);
  array.advance();
  int index = 0;
  return test_any(array, &index, flag, status, [&](MPI_Status* filled) {
    if (array.any_hidden()) return MPI_SUCCESS;
    const int result = mode == Mode::look
                           ? real<shim::kRequest_get_status>(*array.for_mpi(), flag, filled)
                           : real<shim::kTest>(array.for_mpi(), flag, filled);
    if (*flag != 0) index = 0;
    return result;
  });
}

int look_at_one(MPI_Request handle, int* flag, MPI_Status* status) {
  return test_one<Mode::look>(&handle, flag, status);
}

int start_now(Handles handle) {
  Request* request = requests::find(*handle);
  return request == nullptr ? start_on_host(handle) : request->start();
}

int start_one(Handles handle) {
  const Round round(Round::Goal::post);
  return start_now(handle);
}

int download_together(int count, Handles handles, JointDownload& download) {
  Request* last = nullptr;
  for (int i = 0; i < count; ++i) {
    Request* request = requests::find(handles[i]);
    if (request == nullptr || request->active()) continue;
    last = request;
    const int result = guarded(request->function(), request->comm(), [&] {
      request->operation().join(*request, download);
      return MPI_SUCCESS;
    });
    if (result != MPI_SUCCESS) return result;
  }
  if (last == nullptr) return MPI_SUCCESS;
  return guarded(last->function(), last->comm(), [&] {
    CallWaiter waiter = last->waiter();
    download.run(waiter);
    return MPI_SUCCESS;
  });
}

int start_all(int count, Handles handles) {
  JointDownload download;
  int result = download_together(count, handles, download);
  Round round(Round::Goal::start);
  for (int i = 0; i < count && result == MPI_SUCCESS; ++i) result = start_now(&handles[i]);
  round.end();
  return result;
}

int free_one(Handles handle) {
  if (requests::find(*handle) == nullptr) return requests::release_on_host(*handle);
  requests::release(*handle);
  return MPI_SUCCESS;
}

int cancel(Handles handle) {
  if (Request* request = requests::find(*handle)) return request->operation().cancel(*request);
  // Another thread may be looking at it.
  const OrderLock lock;
  return real<shim::kCancel>(handle);
}

// The arguments of any of these functions.
struct Completion {
  int count = 1;
  Handles handles = nullptr;
  int* index = nullptr;  // or how many indices there are
  int* indices = nullptr;
  int* flag = nullptr;
  MPI_Status* statuses = nullptr;
};

enum class Shape : uint8_t { one, all, any, some };

constexpr Shape shape_of(Function function) {
  const std::string_view name = name_of(function);
  const std::string_view end = name.substr(name.size() - 3);
  return end == "all"   ? Shape::all
         : end == "any" ? Shape::any
         : end == "ome" ? Shape::some
                        : Shape::one;
}

// Has MPI make the call, which `call` does with the statuses that it gets.
template <Shape shape, class Call>
int complete_on_host(HostArray& array, const Completion& a, const Call& call) {
  if constexpr (shape == Shape::one || shape == Shape::any) {
    MPI_Status own{};
    MPI_Status& status = a.statuses == MPI_STATUS_IGNORE ? own : *a.statuses;
    if (shape == Shape::any) *a.index = MPI_UNDEFINED;
    const int result = call(&status);
    if (shape == Shape::any)
      return *a.index == MPI_UNDEFINED ? result : array.complete(*a.index, status, result);
    const bool is_complete = a.flag == nullptr || result != MPI_SUCCESS || *a.flag != 0;
    return is_complete ? array.complete(0, status, result) : result;
  } else {
    Statuses statuses(a.statuses, a.count);
    const int result = call(statuses.data());
    if (shape == Shape::some) {
      return *a.index == MPI_UNDEFINED
                 ? result
                 : statuses.complete(array, *a.index, result, [&](int i) { return a.indices[i]; });
    }
    if (result == MPI_SUCCESS && a.flag != nullptr && *a.flag == 0) return result;
    return statuses.complete(array, a.count, result, [](int i) { return i; });
  }
}

// Null where an answer goes is for MPI to reject.
template <class T>
bool is_missing(T /*argument*/) {
  return false;
}
bool is_missing(int* answer) { return answer == nullptr; }
bool is_missing(MPI_Status* status) { return status == nullptr && status != MPI_STATUS_IGNORE; }

template <Function function, auto mixed>
struct Entry;

template <Function function, class... Words, int (*mixed)(Words...)>
struct Entry<function, mixed> {
  static constexpr Shape kShape = shape_of(function);
  static constexpr bool kWaits = std::string_view(name_of(function)).substr(0, 8) == "MPI_Wait";
  static constexpr bool kTests = std::string_view(name_of(function)).substr(0, 8) == "MPI_Test";

  // By their places, since a handle is an int in some MPIs.
  __attribute__((always_inline)) static Completion arguments_in(std::tuple<Words&...> words) {
    constexpr size_t kLast = sizeof...(Words) - 1;
    Completion a;
    if constexpr (function == shim::kRequest_get_status) {
      a.handles = &std::get<0>(words);
    } else if constexpr (kShape == Shape::one) {
      a.handles = std::get<0>(words);
    } else {
      a = {std::get<0>(words), std::get<1>(words)};
    }
    if constexpr (kWaits || kTests) {
      a.statuses = std::get<kLast>(words);
      if constexpr (kShape == Shape::any || kShape == Shape::some) a.index = std::get<2>(words);
      if constexpr (kShape == Shape::some) a.indices = std::get<3>(words);
      if constexpr (kTests && kShape != Shape::some) a.flag = std::get<kLast - 1>(words);
    }
    return a;
  }

  __attribute__((noinline)) static int enter_mixed(Words... words) {
    if (function != shim::kStart && function != shim::kStartall && Communicator::any_queues_all()) {
      const Completion a = arguments_in({words...});
      const int result = queue_waits(function, a.count, a.handles);
      if (result != MPI_SUCCESS) return result;
    }
    return guarded(function, MPI_COMM_NULL, [&] { return mixed(words...); });
  }

  template <class T>
  static T with(MPI_Status* /*statuses*/, T word) {
    return word;
  }
  static MPI_Status* with(MPI_Status* statuses, MPI_Status* /*given*/) { return statuses; }

  static int enter_on_host(const Completion& a, Words... words) try {
    HostArray array(a.count, a.handles,
                    {kShape == Shape::one || kShape == Shape::all, function == shim::kWait,
                     function == shim::kWaitall});
    if (array.is_empty()) return real<function>(words...);
    if (array.needs_request_array()) return enter_mixed(words...);
    return complete_on_host<kShape>(
        array, a, [&](MPI_Status* statuses) { return real<function>(with(statuses, words)...); });
  } catch (const std::exception&) {
    return guarded(function, MPI_COMM_NULL, []() -> int { throw; });
  }

  __attribute__((noinline, flatten)) static int enter_known(Words... words) {
    const Completion a = arguments_in({words...});
    if ((is_missing(words) || ...) || a.handles == nullptr || a.count <= 0)
      return real<function>(words...);
    if constexpr (kWaits || kTests) {
      if (!requests::Census::may_hold_any(a.count, a.handles)) return enter_on_host(a, words...);
    }
    return enter_mixed(words...);
  }

  static int enter(Words... words) {
    const Completion a = arguments_in({words...});
    return HostRequests::any() || requests::Census::may_hold_any(a.count, a.handles)
               ? enter_known(words...)
               : real<function>(words...);
  }
};

template <Function function, auto mixed>
void serve_with() {
  serve<function>(Entry<function, mixed>::enter);
}

}  // namespace

void serve_completion() {
  using namespace shim;  // NOLINT(google-build-using-namespace)
  serve_with<kWait, wait_one>();
  serve_with<kTest, test_one<Mode::test>>();
  serve_with<kRequest_get_status, look_at_one>();
  serve_with<kWaitall, wait_all>();
  serve_with<kTestall, all<kTestall, Mode::test>>();
  serve_with<kRequest_get_status_all, all<kRequest_get_status_all, Mode::look>>();
  serve_with<kWaitany, wait_any>();
  serve_with<kTestany, any<kTestany, Mode::test>>();
  serve_with<kRequest_get_status_any, any<kRequest_get_status_any, Mode::look>>();
  serve_with<kWaitsome, some<kWaitsome, Mode::wait>>();
  serve_with<kTestsome, some<kTestsome, Mode::test>>();
  serve_with<kRequest_get_status_some, some<kRequest_get_status_some, Mode::look>>();
  serve_with<kStart, start_one>();
  serve_with<kStartall, start_all>();
  serve_with<kRequest_free, free_one>();
  serve_with<kCancel, cancel>();
}

}  // namespace convoy::mpi
