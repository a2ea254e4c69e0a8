#include "mpi/pmpi/real.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace convoy::mpi {

shim::Entry RealFunctions::entries_[shim::kFunctions];

void RealFunctions::bind(const shim::Connection& connection) {
  std::copy_n(connection.real, shim::kFunctions, entries_);
}

void check(int result, const char* call) {
  if (result == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> message{};
  int length = 0;
  PMPI_Error_string(result, message.data(), &length);
  fail(call, " failed: ", message.data());
}

std::optional<std::string> value_in(MPI_Info info, const char* key) {
  std::array<char, MPI_MAX_INFO_VAL + 1> value{};
  int found = 0;
  if (info != MPI_INFO_NULL) PMPI_Info_get(info, key, MPI_MAX_INFO_VAL, value.data(), &found);
  return found != 0 ? std::optional<std::string>(value.data()) : std::nullopt;
}

uint64_t bytes_in(const MPI_Status& status) {
  MPI_Count bytes = 0;
  PMPI_Get_elements_x(&status, MPI_BYTE, &bytes);
  return std::max<MPI_Count>(bytes, 0);
}

void set_bytes(MPI_Status& status, uint64_t bytes) {
  PMPI_Status_set_elements_x(&status, MPI_BYTE, static_cast<MPI_Count>(bytes));
}

int class_of(int error) {
  int error_class = MPI_ERR_UNKNOWN;
  PMPI_Error_class(error, &error_class);
  return error_class;
}

void at_finalize(MPI_Comm comm, MPI_Comm_delete_attr_function* function) {
  int key = MPI_KEYVAL_INVALID;
  check(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, function, &key, nullptr),
        "MPI_Comm_create_keyval");
  check(PMPI_Comm_set_attr(comm, key, nullptr), "MPI_Comm_set_attr");
  PMPI_Comm_free_keyval(&key);
}

bool is_complete(MPI_Request& request, const char* what, MPI_Status* status) {
  int done = 0;
  check(real<shim::kTest>(&request, &done, status), what);
  return done != 0;
}

}  // namespace convoy::mpi
