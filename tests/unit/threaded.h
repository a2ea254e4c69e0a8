// What the tests with ranks as threads share.
#pragma once

#include <gmock/gmock.h>

#include "tests/rig/memory_context.h"
#include "tests/rig/rig.h"

namespace convoy::rig {

using Ipc = MemoryContext::Ipc;

// The last rank's IPC may be faulty.
inline Rig make_rig(const std::vector<int>& nodes, Ipc last = Ipc::works) {
  const int ranks = coll::Cluster::in_blocks(nodes).ranks();
  return {nodes, [&](int rank) {
            return std::make_unique<MemoryContext>(rank, rank + 1 == ranks ? last : Ipc::works);
          }};
}

// So that a hang is a failure.
inline Waiter patient() { return Waiter(60, true); }

inline void expect_no_errors(const std::vector<std::string>& errors) {
  EXPECT_THAT(errors, testing::Each(""));
}

// An allreduce in which element i of rank r is r + i + salt.
struct Sum {
  Sum(Rank& own, int all, bool on_gpu, int count, int salt = 0)
      : input(count), output(count), expected(count) {
    for (int i = 0; i < count; ++i) {
      input[i] = own.rank + i + salt;
      expected[i] = all * (all - 1) / 2 + all * (i + salt);
    }
    task.problem.ranks = all;
    task.problem.rank = own.rank;
    task.bytes = count * sizeof(int);
    task.problem.input = task.problem.output = {task.bytes};
    task.kernel = *gpu::kernel_for(gpu::Op::sum, gpu::Type::i32);
    task.input = {{reinterpret_cast<char*>(input.data())}};
    task.output = {{reinterpret_cast<char*>(output.data())}};
    task.place = {on_gpu ? &own.device : nullptr, !on_gpu};
    task.options = host_driven();
  }

  bool is_right() const { return output == expected; }

  std::vector<int> input;
  std::vector<int> output;
  std::vector<int> expected;
  engine::Task task;
};

}  // namespace convoy::rig
