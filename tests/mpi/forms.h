// The forms of a call, and the ways to complete one.
#pragma once

#include "tests/mpi/harness.h"

namespace test {

enum class Form : uint8_t { blocking, nonblocking, persistent };
inline constexpr std::array kForms = {Form::blocking, Form::nonblocking, Form::persistent};

void* find_function(const std::string& name);

// For functions that this MPI's header may lack. The arguments must have the right types.
template <class... Arguments>
int call_by_name(const std::string& name, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(find_function(name))(arguments...);
}

struct Variant {
  Form form = Form::blocking;
  bool wide = false;       // the large-count form
  bool extension = false;  // Open MPI 4's name, if it is persistent and not wide

  // Takes a name such as "allreduce".
  std::string function(std::string name) const;

  // The arguments end with the communicator.
  template <class... Arguments>
  int call(const std::string& name, MPI_Request* request, Arguments... arguments) const {
    if (form == Form::blocking) return call_by_name(function(name), arguments...);
    if (form == Form::nonblocking) return call_by_name(function(name), arguments..., request);
    return call_by_name(function(name), arguments..., MPI_Info{MPI_INFO_NULL}, request);
  }
};

// Every form in both widths.
std::vector<Variant> all_variants();
// Not with the component alone.
bool has_wide_forms();

enum class Completion : uint8_t {
  wait,
  test,
  look,  // MPI_Request_get_status, and then MPI_Wait
  wait_all,
  test_all,
  wait_any,
  test_any,
  wait_some,
  test_some,
};
constexpr int kCompletions = 9;

// Takes any number. With `persistent_collectives` of the MPI's own, it steps round faults of MPICH
// (docs/limits.md).
Completion completion_number(uint64_t number, bool persistent_collectives = false);

// Completes the active requests, and expects each to be reported once. Returns their statuses.
std::vector<MPI_Status> complete(std::vector<MPI_Request>& requests, Completion how);
MPI_Status complete(MPI_Request& request, Completion how = Completion::wait);

}  // namespace test
