#include "tests/emulator/grid.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <list>
#include <thread>
#include <utility>

#include "base/immortal.h"
#include "tests/emulator/thread_view.h"

namespace emulator {
namespace {

std::minstd_rand& chance() {
  static std::minstd_rand generator(machine().profile.seed);
  return generator;
}

uint32_t time_of_a_turn() {
  const Profile& profile = machine().profile;
  if (profile.has_mode("patient")) return 0;
  return profile.has_mode("impatient") && chance()() % 3 == 0 ? 1000000 : 250;
}

struct Unasked {
  void work() {
    for (std::unique_lock lock(machine().mutex);;) {
      added.wait(lock, [&] { return !launches.empty(); });
      launches.remove_if([](const Mark& launch) { return launch.advance(false); });
      const bool is_stuck = !ThreadView::has_written();
      lock.unlock();
      if (is_stuck) std::this_thread::yield();
      lock.lock();
    }
  }

  std::list<Mark> launches;
  std::condition_variable_any added;
  bool has_started = false;
};

}  // namespace

Grid::Grid(const Kernel& kernel, const Context& context, unsigned blocks, const void* parameter)
    : kernel_(kernel), context_(context), parameter_(kernel.parameter_bytes / sizeof(uint64_t)) {
  std::memcpy(parameter_.data(), parameter, kernel.parameter_bytes);
  for (unsigned number = 0; number < blocks; ++number) blocks_.push_back({number});
  for (Block& block : blocks_) left_.push_back(&block);
  std::shuffle(left_.begin(), left_.end(), chance());
}

// As on a GPU without MPS, where the kernels of two processes never overlap.
bool Grid::has_the_gpu(bool wanted) {
  const std::string& path = machine().profile.time_slices;
  if (path.empty() || !kernel_.waits) return true;
  static const int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  return flock(file, wanted ? LOCK_EX | LOCK_NB : LOCK_UN) == 0;
}

bool Grid::take_turn(Block& block) {
  if (kernel_.waits && !block.memory) block.memory.emplace();
  ThreadView::enter_block(block.number, block.memory ? &*block.memory : nullptr);
  if (!block.turn) block.turn = kernel_.start(parameter_.data());
  const bool goes_on = block.turn();
  if (block.memory) goes_on ? block.memory->land_some_pokes(chance()) : block.memory->land_pokes();
  return goes_on;
}

bool Grid::advance() {
  ThreadView::enter_kernel(context_, blocks_.size(), now_ * machine().clock_megahertz / 1000);
  if (left_.empty() || machine().fault != Fault::none) return true;
  if (!has_the_gpu(true)) return false;
  now_ += time_of_a_turn();
  machine().side_effects.longest_kernel = std::max(machine().side_effects.longest_kernel, now_);
  const auto resident =
      left_.begin() +
      (machine().profile.has_mode("busy") ? 1 : std::distance(left_.begin(), left_.end()));
  std::shuffle(left_.begin(), resident, chance());
  try {
    left_.erase(
        std::remove_if(left_.begin(), resident, [&](Block* block) { return !take_turn(*block); }),
        resident);
  } catch (const Fault kind) {
    machine().fault = kind;
    left_.clear();
  }
  if (left_.empty()) has_the_gpu(false);
  return left_.empty();
}

void Grid::retire() {
  for (Block& block : blocks_) {
    if (block.memory) block.memory->land_all();
  }
}

void run_unasked(const Mark& launch) {
  auto& unasked = convoy::immortal<Unasked>();
  if (!std::exchange(unasked.has_started, true)) std::thread([&] { unasked.work(); }).detach();
  // A stream's last launch brings the others along.
  unasked.launches.remove_if([&](const Mark& earlier) { return earlier.stream == launch.stream; });
  unasked.launches.push_back(launch);
  unasked.added.notify_one();
}

void forget_unasked(const Context& context) {
  convoy::immortal<Unasked>().launches.remove_if(
      [&](const Mark& launch) { return &launch.stream->context == &context; });
}

}  // namespace emulator
