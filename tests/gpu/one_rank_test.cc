// Every kernel with no peer to wait for, as a sanitizer or a profiler needs it.
#include "gpu/copy/round_trip.h"
#include "gpu/host/host_queue.h"
#include "tests/gpu/on_gpu.h"
#include "tests/rig/kernel_cases.h"

namespace convoy::rig {
namespace {

// Runs work on a GPU and on the host, each on its own copy of the bytes.
void expect_as_on_the_host(const DeviceArray& array, const std::vector<char>& start,
                           FunctionRef<gpu::Work(char* memory)> make_work) {
  std::vector<char> on_host = start;
  gpu::HostQueue().run(make_work(on_host.data()));
  EXPECT_TRUE(on_host != start);
  array.write(start);
  array.queue().run(make_work(array.address()));
  EXPECT_TRUE(array.read<char>(start.size()) == on_host);
}

void expect_queued_sum(int count) {
  EXPECT_THAT(threads_on_one_gpu(1).run([&](Rank& own) {
    Summer summer(own, 1, 2 * count);
    Waiter waiter(kSecondsToHang, true);
    engine::Enqueuer enqueuer(own.new_team(transport::Team::Purpose::queued_calls), own.device,
                              false);
    ASSERT_EQ(enqueuer.connect("one rank", waiter), Reason::none);
    enqueuer.configure(summer.data.queue().stream(), kSecondsToHang, waiter);
    engine::Task& task = summer.prepare(count, 5);
    task.problem.in_place = false;
    task.output[0].skip(task.bytes);
    EXPECT_EQ(queue(enqueuer, task, waiter), Reason::queued);
    const std::vector<int> both = summer.data.read<int>(size_t{2} * count);
    EXPECT_TRUE(std::equal(both.begin(), both.begin() + count, both.begin() + count));
    enqueuer.close(waiter);
  }),
              testing::Each(""));
}

TEST(OneRank, CombinesAsTheHostDoes) {
  const std::vector<char> start = random_bytes(kCombinedBytes);
  const DeviceArray array(first_gpu(), start.size());
  for (int number = 0; number < gpu::kKernels; ++number) {
    const auto kernel = static_cast<gpu::Kernel>(number);
    ASSERT_TRUE(first_gpu().can_run(kernel)) << first_gpu().kernel_trouble();
    for (int variant = 0; variant < kCombineVariants; ++variant) {
      SCOPED_TRACE(text(traits(kernel).name, ", variant ", variant));
      expect_as_on_the_host(array, start,
                            [&](char* memory) { return combine_case(kernel, variant, memory); });
    }
  }
}

TEST(OneRank, MovesAsTheHostDoes) {
  for (const uint64_t grain : {1, 2, 4, 8, 16}) {
    const auto layout = layout_with_gaps(grain);
    const uint64_t bytes = 2100 * grain;
    expect_as_on_the_host(
        DeviceArray(first_gpu(), 4 * bytes), random_bytes(4 * bytes), [&](char* memory) {
          gpu::Work work;
          work.add_copy({memory}, {memory + bytes, layout.get(), grain}, bytes - grain);
          return work;
        });
  }
}

TEST(OneRank, StagesThroughTheHost) {
  constexpr uint64_t kBytes = 1003;
  gpu::Device& device = first_gpu();
  ASSERT_EQ(device.kernel_trouble(), "");
  const DeviceArray array(device, kBytes);
  std::vector<char> values = random_bytes(kBytes);
  array.write(values);
  const gpu::HostBuffer host(device, kBytes);
  gpu::RoundTrip trip(device, gpu::ProgramStream::default_stream());
  ASSERT_TRUE(trip.add_download({host.address()}, {array.address()}, kBytes));
  ASSERT_TRUE(trip.add_upload({array.address()}, {host.address()}, kBytes));
  Waiter waiter(kSecondsToHang, true);
  trip.download(waiter);
  std::reverse(host.address(), host.address() + kBytes);
  trip.upload(waiter);
  std::reverse(values.begin(), values.end());
  EXPECT_TRUE(array.read<char>(kBytes) == values);
}

TEST(OneRank, RunsASchedule) { expect_queued_sum(100003); }

// A copy, a sum, a pack and a schedule, each of far more than a GPU's cache holds.
TEST(LargeKernels, GiveTheHostsBytes) {
  constexpr uint64_t kBytes = 128 * kMiB;
  std::vector<char> start(4 * kBytes);
  for (size_t i = 0; i < start.size(); i += 4099) start[i] = static_cast<char>(i);
  const DeviceArray array(first_gpu(), start.size());
  const auto layout = layout_with_gaps(16);
  const std::array<const gpu::Layout*, 2> layouts = {nullptr, layout.get()};
  for (const gpu::Layout* gaps : layouts) {
    expect_as_on_the_host(array, start, [&](char* memory) {
      gpu::Work work;
      work.add_copy({memory}, {memory + kBytes, gaps}, kBytes);
      return work;
    });
  }
  expect_as_on_the_host(array, start, [&](char* memory) {
    return gpu::Work{gpu::Kernel::sum_u32,
                     {{kBytes, 0, 2, 1}},
                     {{memory + kBytes}, {memory + 2 * kBytes}, {memory}}};
  });
  expect_queued_sum(kBytes / sizeof(int));
}

}  // namespace
}  // namespace convoy::rig
