#include "mpi/datatype/extensions.h"

#include <mutex>

#include "base/log.h"
#include "mpi/pmpi/real.h"

namespace convoy::mpi {
namespace {

std::atomic<MPI_Datatype> float16{};
std::atomic<MPI_Datatype> bfloat16{};

// Of bytes, so that no MPI would take it for numbers of its own.
MPI_Datatype make_half(const char* name) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  PMPI_Type_contiguous(2, MPI_BYTE, &type);
  PMPI_Type_commit(&type);
  PMPI_Type_set_name(type, name);
  return type;
}

void refuse_to_average(void* /*in*/, void* /*inout*/, int* /*count*/, MPI_Datatype* /*type*/) {
  say("CONVOY_AVG has reached MPI, which cannot apply it. It is only for MPI's reductions.");
  PMPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

// MPICH lists the datatypes that are left at the end.
int free_handles(MPI_Comm /*comm*/, int /*key*/, void* /*attribute*/, void* /*extra*/) {
  for (auto* half : {&float16, &bfloat16}) {
    MPI_Datatype type = half->exchange(MPI_Datatype{});
    real<shim::kType_free>(&type);
  }
  return MPI_SUCCESS;
}

}  // namespace

std::atomic<MPI_Op> Extensions::average_{};

std::optional<gpu::Type> Extensions::half_of(MPI_Datatype type) {
  if (type == MPI_Datatype{} || (type != float16 && type != bfloat16)) return std::nullopt;
  return type == float16 ? gpu::Type::f16 : gpu::Type::bf16;
}

uintptr_t Extensions::handle_of(shim::Extra which) {
  static std::once_flag made;
  std::call_once(made, [] {
    float16 = make_half("CONVOY_FLOAT16");
    bfloat16 = make_half("CONVOY_BFLOAT16");
    MPI_Op op = MPI_OP_NULL;
    PMPI_Op_create(refuse_to_average, 1, &op);
    average_ = op;
    int initialised = 0;
    PMPI_Initialized(&initialised);
    if (initialised != 0) at_finalize(MPI_COMM_WORLD, free_handles);
  });
  // C casts, because a handle is a pointer in one MPI and an int in another.
  if (which == shim::Extra::average) return (uintptr_t)average_.load();           // NOLINT
  return (uintptr_t)(which == shim::Extra::float16 ? float16 : bfloat16).load();  // NOLINT
}

}  // namespace convoy::mpi
