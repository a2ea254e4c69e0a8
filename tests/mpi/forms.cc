#include "tests/mpi/forms.h"

#include <dlfcn.h>
#include <sched.h>

namespace test {
namespace {

// Calls poll(flag) until it raises the flag.
template <class Poll>
void poll_until_done(const Poll& poll) {
  for (int done = 0; done == 0; sched_yield()) ASSERT_EQ(poll(&done), MPI_SUCCESS);
}

void complete_one(MPI_Request& request, Completion how, MPI_Status& status) {
  if (how == Completion::test) {
    return poll_until_done([&](int* done) { return MPI_Test(&request, done, &status); });
  }
  if (how == Completion::look) {
    poll_until_done([&](int* done) { return MPI_Request_get_status(request, done, &status); });
  }
  EXPECT_EQ(MPI_Wait(&request, how == Completion::look ? MPI_STATUS_IGNORE : &status), MPI_SUCCESS);
}

// Returns how many it completed, or MPI_UNDEFINED if none is active.
int complete_a_few(std::vector<MPI_Request>& requests, Completion how, int* indices,
                   MPI_Status* statuses) {
  const int count = static_cast<int>(requests.size());
  int done = 1;
  int result = MPI_SUCCESS;
  if (how == Completion::wait_any) result = MPI_Waitany(count, requests.data(), indices, statuses);
  if (how == Completion::test_any) {
    result = MPI_Testany(count, requests.data(), indices, &done, statuses);
  }
  if (how == Completion::wait_some || how == Completion::test_some) {
    result = (how == Completion::wait_some ? MPI_Waitsome : MPI_Testsome)(count, requests.data(),
                                                                          &done, indices, statuses);
  } else if (done != 0 && *indices == MPI_UNDEFINED) {
    done = MPI_UNDEFINED;
  }
  EXPECT_EQ(result, MPI_SUCCESS);
  EXPECT_TRUE(done != 0 || how == Completion::test_any || how == Completion::test_some);
  return done;
}

}  // namespace

void* find_function(const std::string& name) {
  void* function = dlsym(RTLD_DEFAULT, name.c_str());
  require_success(function == nullptr ? 1 : 0, name.c_str());
  return function;
}

std::string Variant::function(std::string name) const {
  if (form == Form::nonblocking) name = "i" + name;
  name[0] = static_cast<char>(std::toupper(name[0]));
  const bool persistent = form == Form::persistent;
  // Without the shim, Open MPI 4 has only the extension's names, and Open MPI 5 only the others.
  const bool extended = extension ? dlsym(RTLD_DEFAULT, "MPIX_Allreduce_init") != nullptr
                                  : dlsym(RTLD_DEFAULT, "MPI_Allreduce_init") == nullptr;
  return text(persistent && extended && !wide ? "MPIX_" : "MPI_", name, persistent ? "_init" : "",
              wide ? "_c" : "");
}

bool has_wide_forms() { return dlsym(RTLD_DEFAULT, "MPI_Allreduce_c") != nullptr; }

std::vector<Variant> all_variants() {
  std::vector<Variant> all;
  for (const Form form : kForms) all.insert(all.end(), {{form, false}, {form, has_wide_forms()}});
  return all;
}

Completion completion_number(uint64_t number, bool persistent_collectives) {
  const auto how = static_cast<Completion>(number % kCompletions);
  const bool faulty = (how == Completion::test_all && !mpi_is_open_mpi()) ||
                      (how > Completion::test_all && mpi_is_mpich_4_0());
  return persistent_collectives && faulty ? Completion::wait_all : how;
}

std::vector<MPI_Status> complete(std::vector<MPI_Request>& requests, Completion how) {
  const int count = static_cast<int>(requests.size());
  std::vector<MPI_Status> statuses(count);
  if (how <= Completion::look) {
    for (int i = 0; i < count; ++i) complete_one(requests[i], how, statuses[i]);
  } else if (how == Completion::wait_all) {
    EXPECT_EQ(MPI_Waitall(count, requests.data(), statuses.data()), MPI_SUCCESS);
  } else if (how == Completion::test_all) {
    poll_until_done(
        [&](int* done) { return MPI_Testall(count, requests.data(), done, statuses.data()); });
  } else {
    std::vector<int> unreported(count);
    for (int i = 0; i < count; ++i) unreported[i] = requests[i] == MPI_REQUEST_NULL ? 0 : 1;
    std::vector<int> indices(count + 1);
    std::vector<MPI_Status> some(count + 1);
    for (int done = 0; done != MPI_UNDEFINED; sched_yield()) {
      done = complete_a_few(requests, how, indices.data(), some.data());
      for (int i = 0; i < done; ++i) {
        statuses[indices[i]] = some[i];
        --unreported[indices[i]];
      }
    }
    EXPECT_EQ(unreported, std::vector<int>(count));
  }
  return statuses;
}

MPI_Status complete(MPI_Request& request, Completion how) {
  std::vector<MPI_Request> one = {request};
  const MPI_Status status = complete(one, how)[0];
  request = one[0];
  return status;
}

}  // namespace test
