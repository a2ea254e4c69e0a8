// The functions that take requests. Each leaves MPI's requests, and the inner ones of Convoy's, to
// the MPI function of the same name.
#include <tuple>
#include <utility>

#include "mpi/entry/serve.h"
#include "mpi/pmpi/errors.h"
#include "mpi/pmpi/real.h"
#include "mpi/request/request_array.h"
#include "mpi/request/request_table.h"

namespace convoy::mpi {
namespace {

// Arrays are const in Request_get_status_all and its kin, but nothing writes to them there.
using Handles = MPI_Request*;

// The program's statuses, or stand-ins if it ignores them: a staged receive needs its own.
class Statuses {
 public:
  Statuses(MPI_Status* given, int count)
      : own_(given == MPI_STATUSES_IGNORE ? count : 0), all_(own_.empty() ? given : own_.data()) {}

  MPI_Status* data() const { return all_; }

  // Completes the requests, given what MPI returned, and returns the same for them all.
  template <class Index>
  int complete(RequestArray& array, int count, int result, const Index& index_of) {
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
  std::vector<MPI_Status> own_;
  MPI_Status* all_;
};

template <Function function, Mode mode>
int all(int count, Handles handles, int* flag, MPI_Status* given) {
  RequestArray array(count, handles, mode);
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
  RequestArray array(count, handles, mode);
  array.advance();
  return test_any(array, index, flag, status, [&](MPI_Status* filled) {
    return real<function>(count, array.for_mpi(), index, flag, filled);
  });
}

int wait_any(int count, Handles handles, int* index, MPI_Status* status) {
  RequestArray array(count, handles, Mode::wait);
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
  RequestArray array(count, handles, mode);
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
  RequestArray array(1, handle, Mode::wait);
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
  RequestArray array(1, handle, mode);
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

int start_one(Handles handle) {
  Request* request = requests::find(*handle);
  return request == nullptr ? real<shim::kStart>(handle) : request->start();
}

int start_all(int count, Handles handles) {
  int result = MPI_SUCCESS;
  for (int i = 0; i < count && result == MPI_SUCCESS; ++i) result = start_one(&handles[i]);
  return result;
}

int free_one(Handles handle) {
  if (requests::find(*handle) == nullptr) return real<shim::kRequest_free>(handle);
  requests::release(*handle);
  return MPI_SUCCESS;
}

int cancel(Handles handle) {
  Request* request = requests::find(*handle);
  return request == nullptr ? real<shim::kCancel>(handle) : request->cancel();
}

// By the function, since a handle is an int in some MPIs.
template <Function function, class First, class... Rest>
bool may_be_ours(First first, [[maybe_unused]] Rest... rest) {
  if constexpr (function == shim::kRequest_get_status) {
    return requests::Census::may_hold_any(1, &first);
  } else if constexpr (std::is_same_v<First, Handles>) {
    return requests::Census::may_hold_any(1, first);
  } else {
    return requests::Census::may_hold_any(first, std::get<0>(std::tuple(rest...)));
  }
}

// Null where an answer goes is for MPI to reject.
template <class T>
bool is_missing(T /*argument*/) {
  return false;
}
bool is_missing(int* answer) { return answer == nullptr; }

template <Function function, auto mixed>
struct Entry;

template <Function function, class... Arguments, int (*mixed)(Arguments...)>
struct Entry<function, mixed> {
  static constexpr bool kMayBlock = std::string_view(name_of(function)).substr(0, 8) == "MPI_Wait";

  __attribute__((noinline)) static int enter_mixed(Arguments... arguments) {
    if ((is_missing(arguments) || ...)) return real<function>(arguments...);
    return guarded(function, MPI_COMM_NULL, [&] { return mixed(arguments...); });
  }

  static int enter(Arguments... arguments) {
    return requests::after_orphans(may_be_ours<function>(arguments...)
                                       ? enter_mixed(arguments...)
                                       : real<function>(arguments...),
                                   function, kMayBlock);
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
