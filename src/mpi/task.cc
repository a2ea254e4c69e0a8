#include "mpi/task.h"

namespace convoy::mpi {
namespace {

void fill_blocks(const Side& side, bool reduces, std::vector<uint64_t>& sizes,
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

engine::Reason choose_kernel(MPI_Op op, const Datatype& type, gpu::Kernel& kernel) {
  const std::optional<gpu::Op> known = op_of(op);
  if (!known) return engine::Reason::user_op;
  const auto found = type.element() ? kernel_for(*known, *type.element()) : std::nullopt;
  if (!found) return engine::Reason::no_kernel;
  kernel = *found;
  return engine::Reason::none;
}

void fill_task(const Arguments& arguments, const Call& call, const Membership& membership,
               gpu::Kernel kernel, engine::Task& task) {
  const coll::CollectiveTraits& kind = traits(arguments.collective);
  coll::Problem& problem = task.problem;
  problem.collective = arguments.collective;
  problem.ranks = membership.size;
  problem.rank = membership.rank;
  problem.root = kind.rooted ? arguments.root : 0;
  problem.in_place = call.in_place;
  fill_blocks(call.input, kind.reduces, problem.input, task.input);
  fill_blocks(call.output_undefined ? Side{} : call.output, kind.reduces, problem.output,
              task.output);
  task.kernel = kernel;
  task.bytes = call.bytes;
}

}  // namespace convoy::mpi
