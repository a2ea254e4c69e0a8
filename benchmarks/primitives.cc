// Times the steps that every call on GPUs is made of.
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <thread>

#include "base/bytes.h"
#include "base/mapping.h"
#include "coll/costs.h"
#include "gpu/discovery/runtimes.h"
#include "gpu/host_buffer.h"
#include "tests/rig/idle_context.h"
#include "tests/rig/rig.h"

namespace convoy {
namespace {

constexpr int kRepeats = 2001;
constexpr uint64_t kSharedBytes = 2 * kMiB;

double median_microseconds(FunctionRef<void()> step, int repeats = kRepeats) {
  std::vector<double> times(repeats);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    step();
    time =
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

void print(const std::string& name, double microseconds) {
  std::printf("%-44s %10.2f\n", name.c_str(), microseconds);
}

void time_gpu(gpu::Device& device) {
  constexpr uint64_t kLarge = 16 * kMiB;
  if (!device.kernel_trouble().empty()) fail(device.kernel_trouble());
  const auto [memory, refusal] = device.allocate(2 * kLarge);
  if (!memory) fail(refusal);
  char* on_gpu = memory->address();
  const gpu::HostBuffer host(device, kLarge);
  char* mapped = address_for_kernels(device, host.address());
  if (mapped == nullptr) fail("the driver refuses to pin memory");
  const gpu::QueueLease queue = device.lease_queue();
  const auto finish = [&] {
    const gpu::Ticket end = queue->mark();
    while (!queue->reached(end)) {
    }
  };
  const auto and_finish = [&](const char* name, const auto& step, int repeats = kRepeats) {
    print(name, median_microseconds([&] { step(), finish(); }, repeats));
  };
  const auto copy_by_kernel = [](char* to, char* from, uint64_t bytes) {
    gpu::Work work;
    work.add_copy({to}, {from}, bytes);
    return work;
  };

  print("asking what an address is", median_microseconds([&] { gpu::locate(on_gpu); }));
  and_finish("an event alone", [] {});
  const gpu::Work small = copy_by_kernel(on_gpu + 256, on_gpu, 16);
  and_finish("a launch, seen through an event", [&] { queue->run(small); });
  and_finish("the same, after following the default stream", [&] {
    queue->follow(gpu::ProgramStream::default_stream());
    queue->run(small);
  });

  // The kernel copies a 1 over the flag. An event now and then notices a fault.
  std::memset(host.address(), 1, 16);
  queue->copy(on_gpu, host.address(), 16);
  finish();
  const gpu::Work raise_flag = copy_by_kernel(mapped, on_gpu, 16);
  volatile char* flag = host.address();
  print("a launch, seen through a flag", median_microseconds([&] {
          *flag = 0;
          queue->run(raise_flag);
          for (uint32_t polls = 1; *flag == 0; ++polls) {
            if (polls % (1U << 20U) == 0) finish();
          }
        }));
  finish();

  and_finish("8 bytes to the host", [&] { queue->copy(host.address(), on_gpu, 8); });
  and_finish("8 bytes to the GPU", [&] { queue->copy(on_gpu, host.address(), 8); });
  constexpr int kFew = 11;
  and_finish("16 MiB to the host", [&] { queue->copy(host.address(), on_gpu, kLarge); }, kFew);
  const gpu::Work large = copy_by_kernel(on_gpu + kLarge, on_gpu, kLarge);
  and_finish("16 MiB within the GPU, by a kernel", [&] { queue->run(large); }, kFew);
}

// One block runs so many rounds of a small copy. It may then raise a flag of its own, and wait for
// that in the next round. Returns the time of the launch.
double time_rounds(gpu::SignalPad& pad, char* memory, gpu::Handle stream, uint32_t rounds,
                   bool signals, bool waits) {
  using gpu::DevicePlan;
  DevicePlan header{};
  header.pass_bytes = header.stripe_bytes = gpu::kWidestAccess;
  header.passes = header.lanes = header.steps = header.peers = 1;
  header.rounds = rounds;
  header.lag_from[0] = header.lag_from[1] = coll::Schedule::kNoLag;
  header.flags = header.flags_at[0] = reinterpret_cast<uint64_t*>(memory);
  DevicePlan::Step step{};
  step.pieces_at = sizeof header + sizeof step;
  step.operands_at = step.pieces_at + sizeof(DevicePlan::Piece);
  step.pieces = 1;
  step.operands = 2;
  step.signal = signals ? DevicePlan::kWholeRound : 0;
  step.awaits[0] = waits ? DevicePlan::kWholeRound : 0;
  const DevicePlan::Piece piece{uint64_t{rounds} * gpu::kWidestAccess,
                                gpu::kWidestAccess,
                                0,
                                1,
                                1,
                                gpu::Kernel::copy_u8,
                                {},
                                0,
                                {}};
  std::vector<char> plan;
  append(plan, &header, 1);
  append(plan, &step, 1);
  append(plan, &piece, 1);
  for (const uint64_t place : {0, 256}) {
    const DevicePlan::Operand operand{
        reinterpret_cast<uintptr_t>(memory) + DevicePlan::kFlagBytes + place,
        0,
        DevicePlan::Base::scratch,
        {},
        0};
    append(plan, &operand, 1);
  }
  plan.resize(round_up(plan.size(), gpu::kWidestAccess));
  gpu::RunParameters parameters{};
  parameters.parking.patience = gpu::kPatience;
  parameters.plan_bytes = plan.size();
  parameters.end_turn = rounds;
  parameters.messages.first_block = 1;
  constexpr int kFew = 21;
  return median_microseconds(
      [&] {
        parameters.epoch = pad.epoch() + 1;
        pad.launch(plan, parameters, stream);
        using State = gpu::ParkingKernel::State;
        for (State state = State::running; state != State::finished; state = pad.kernel().poll()) {
          if (state == State::parked) pad.resume(stream);
        }
      },
      kFew);
}

void time_the_models_constants(gpu::Device& device) {
  const auto memory =
      device.allocate(gpu::SignalPad::bytes_with(gpu::SignalPad::kSmallInbox), gpu::Use::shared)
          .value;
  const auto pad =
      memory ? gpu::SignalPad::make(device, memory->address(), gpu::SignalPad::kSmallInbox)
             : nullptr;
  if (!pad) fail("there is no memory for a signal pad");
  const gpu::QueueLease queue = device.lease_queue();
  Waiter waiter;
  pad->clear(*queue, 0);
  queue->drain(waiter);
  const auto time = [&](uint32_t rounds, bool signals, bool waits) {
    return time_rounds(*pad, memory->address(), queue->stream(), rounds, signals, waits);
  };
  constexpr uint32_t kRounds = 200;
  const double launch = time(0, false, false);
  const double plain = time(kRounds, false, false);
  const double fenced = time(kRounds, true, false);
  std::printf("%-44s %10s %10s\n", "The constants of the cost model", "median us", "assumed");
  for (const auto& [name, measured, assumed] :
       {std::tuple("a launch", launch, coll::kLaunchTime),
        {"a step, with one load and store", (plain - launch) / kRounds,
         coll::kStepInstructions * coll::kHundredInstructionsTime / 100},
        {"a fence", (fenced - plain) / kRounds, coll::kFenceTime},
        {"a signal, though within one GPU", (time(kRounds, true, true) - fenced) / kRounds,
         coll::kSignalTime}}) {
    std::printf("%-44s %10.2f %10.2f\n", name, measured, static_cast<double>(assumed) / 1000);
  }
  queue->drain(waiter);
}

// What the host pays for single calls of the driver, with no wait for the GPU.
void time_calls(gpu::Device& device, const transport::Export& theirs) {
  using gpu::Context;
  const gpu::QueueLease queue = device.lease_queue();
  gpu::Fence fence(device);
  const auto memory = device.allocate(kSharedBytes).value;
  if (!memory) fail("the GPU has no memory left");
  // Too few to fill the driver's queue.
  constexpr int kQueued = 201;
  const auto time = [&](const char* name, FunctionRef<void()> call, int repeats) {
    print(name, median_microseconds(call, repeats));
    Waiter waiter;
    queue->drain(waiter);
  };
  gpu::Work work;
  work.add_copy({memory->address() + 256}, {memory->address()}, 16);
  time("queueing a launch", [&] { queue->run(work); }, kQueued);
  time(
      "queueing a copy", [&] { queue->copy(memory->address() + 256, memory->address(), 16); },
      kQueued);
  time("recording an event", [&] { fence.record(queue->stream()); }, kQueued);
  time("asking after an event", [&] { fence.reached(); }, kRepeats);
  time("making a stream wait for one", [&] { fence.hold_up(queue->stream()); }, kQueued);
  bool answer = false;
  time(
      "asking after a stream",
      [&] { device.attempt(&Context::query_stream, queue->stream(), answer); }, kRepeats);
  time(
      "asking whether it is captured",
      [&] { device.attempt(&Context::is_capturing, queue->stream(), answer); }, kRepeats);
  constexpr int kFew = 11;
  time("allocating and freeing 2 MiB", [&] { device.allocate(kSharedBytes); }, kFew);
  const Mapping pages(kSharedBytes);
  time("pinning and unpinning 2 MiB", [&] { device.pin(pages.address(), kSharedBytes); }, kFew);
  if (const std::string refusal = theirs.open(device, kSharedBytes).refusal; !refusal.empty())
    fail(refusal);
  time("opening and closing a peer's 2 MiB", [&] { theirs.open(device, kSharedBytes); }, kFew);
}

// Forks a peer, which exports some memory and lives until the socket is closed. A driver does not
// survive a fork, so this comes first.
int start_peer() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) != 0)
    fail("socketpair: ", std::strerror(errno));
  const bool is_peer = fork() == 0;
  close(ends[is_peer ? 0 : 1]);
  if (!is_peer) return ends[0];
  gpu::Device* device = gpu::start_gpu(0).value;
  const auto memory =
      device != nullptr ? device->allocate(kSharedBytes, gpu::Use::shared).value : nullptr;
  transport::Export own;
  if (memory && own.make(*device, memory->address()).empty())
    send(ends[1], &own, sizeof own, 0);
  else
    shutdown(ends[1], SHUT_WR);
  recv(ends[1], &own, 1, 0);
  _exit(0);
}

// With a thread for each rank.
void time_vote(int ranks) {
  rig::Rig job({ranks}, [](int) { return std::make_unique<rig::IdleContext>(); });
  job.run([&](rig::Rank& own) {
    transport::Team& team = *own.team;
    engine::VoteExchange votes(team);
    const double time = median_microseconds([&] {
      votes.post({});
      while (!votes.collect()) {
      }
    });
    if (own.rank == 0) print(text("a vote of ", ranks, " ranks"), time);
  });
}

void measure() {
  const int peer = start_peer();
  const auto [device, refusal] = gpu::start_gpu(0);
  if (device == nullptr) fail(refusal);
  std::printf("%-44s %10s\n", ("On the " + device->name()).c_str(), "median us");
  print("loading the kernels",
        median_microseconds([device = device] { device->kernel_trouble(); }, 1));
  time_gpu(*device);
  transport::Export theirs;
  if (recv(peer, &theirs, sizeof theirs, 0) != sizeof theirs) fail("the driver exports no memory");
  time_calls(*device, theirs);
  close(peer);
  wait(nullptr);
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  for (int ranks = 2; ranks <= std::min(CPU_COUNT(&cores), 8); ranks *= 2) time_vote(ranks);
  if (device->facts().kernels_may_wait) time_the_models_constants(*device);
}

}  // namespace
}  // namespace convoy

int main() try { convoy::measure(); } catch (const std::exception& error) {
  std::fprintf(stderr, "primitives: %s\n", error.what());
  return 1;
}
