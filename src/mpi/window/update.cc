#include "mpi/window/update.h"

#include "mpi/datatype/extensions.h"
#include "mpi/pmpi/errors.h"

namespace convoy::mpi {
namespace {

using rma::Update;

// By name, since the MPI that runs may have more of them than the header that was built with.
Update::Extended extended_numbers_in(const Datatype& basic) {
  const std::string_view name = basic.signature().name.data();
  if (name == "MPI_LONG_DOUBLE") return Update::Extended::long_double;
  if (name == "MPI_LONG_DOUBLE_INT") return Update::Extended::long_double_int;
  if (name.find("LONG_DOUBLE_COMPLEX") != std::string_view::npos)
    return Update::Extended::long_double_complex;
  if (name == "MPI_REAL16") return Update::Extended::quad;
  return name == "MPI_COMPLEX32" ? Update::Extended::quad_complex : Update::Extended::no;
}

std::optional<Update> reducing(gpu::Op op, const Datatype& basic) {
  const auto bytes = static_cast<uint32_t>(basic.size());
  if (!basic.element()) {
    const Update::Extended numbers = extended_numbers_in(basic);
    return numbers == Update::Extended::no ? std::nullopt : Update::reducing(op, numbers, bytes);
  }
  std::optional<gpu::Kernel> kernel = kernel_for(op, *basic.element());
  // The MPIs take more pairs than the standard has, such as a sum of bytes.
  if (!kernel) kernel = gpu::kernel_for(op, basic.element()->type);
  return kernel ? std::optional(Update{Update::Kind::reduce, bytes, *kernel}) : std::nullopt;
}

}  // namespace

Update update_for(MPI_Op op, const Datatype& type) {
  const Datatype* basic = type.basic();
  if (op == MPI_NO_OP || op == MPI_REPLACE) {
    return {op == MPI_NO_OP ? Update::Kind::fetch : Update::Kind::replace,
            basic != nullptr ? static_cast<uint32_t>(basic->size()) : 1};
  }
  const std::optional<gpu::Op> known = op_of(op);
  if (!known || Extensions::is_average(op))
    throw MpiError(MPI_ERR_OP, "a one-sided call takes only MPI's predefined ops");
  if (basic == nullptr) throw MpiError(MPI_ERR_TYPE, "the target's datatype mixes several types");
  if (const std::optional<Update> update = reducing(*known, *basic)) return *update;
  throw MpiError(MPI_ERR_OP, text("the op does not suit ", basic->signature().name.data()));
}

}  // namespace convoy::mpi
