#include "mpi/decode/make_task.h"

#include <algorithm>

#include "mpi/datatype/extensions.h"
#include "mpi/pmpi/errors.h"

namespace convoy::mpi {
namespace {

void fill_blocks(const BufferBlocks& side, bool reduces, std::vector<uint64_t>& sizes,
                 std::vector<gpu::Operand>& operands) {
  sizes.clear();
  operands.clear();
  side.each_block([&](int, const Block& block) {
    if (reduces && block.count > 0) {
      // A reduction moves whole elements, and its kernel steps over their padding.
      sizes.push_back(block.count * block.type->extent());
      operands.push_back({displace(side.address(), block.offset)});
    } else {
      sizes.push_back(block.bytes());
      operands.push_back(block.operand(side.address()));
    }
  });
}

}  // namespace

ReductionPlan plan_reduction(MPI_Op op, const Datatype& type, int contributions, double factor) {
  const std::optional<gpu::Op> known = op_of(op);
  auto kernel = known && type.element() ? kernel_for(*known, *type.element()) : std::nullopt;
  const bool scales = Extensions::is_average(op) || factor != 1;
  if (scales && kernel) kernel = scaling_form(*kernel);
  if (scales && !kernel) {
    throw MpiError(MPI_ERR_OP, Extensions::is_average(op)
                                   ? "CONVOY_AVG takes only half, float, double and complex types"
                                   : "a scale needs a floating-point type, and a predefined op");
  }
  if (!kernel) return {known ? Reason::no_kernel : Reason::user_op};
  const double divisor = Extensions::is_average(op) ? std::max(contributions, 1) : 1;
  return {Reason::none, *kernel, {factor, divisor}, scales || type.is_half()};
}

void make_task(const Arguments& arguments, const Call& call, const Membership& membership,
               const ReductionPlan& reduction, engine::Task& task) {
  const coll::CollectiveTraits& kind = traits(arguments.collective);
  coll::Problem& problem = task.problem;
  problem.collective = arguments.collective;
  problem.ranks = membership.size;
  problem.rank = membership.rank;
  problem.root = kind.rooted ? arguments.root : 0;
  problem.in_place = call.in_place;
  task.strided = arguments.slices != MPI_Datatype{};
  fill_blocks(call.input, kind.reduces && !task.strided, problem.input, task.input);
  fill_blocks(call.output_undefined ? BufferBlocks{} : call.output, kind.reduces, problem.output,
              task.output);
  task.kernel = reduction.kernel;
  task.scaling = reduction.scaling;
  task.bytes = call.bytes;
}

}  // namespace convoy::mpi
