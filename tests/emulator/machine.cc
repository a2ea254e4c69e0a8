#include "tests/emulator/machine.h"

#include <cstdio>
#include <cstdlib>

namespace emulator {
namespace {

template <class Number>
void read_number(const char* name, Number& value) {
  const char* words = std::getenv(name);
  if (words == nullptr) return;
  char* end = nullptr;
  value = static_cast<Number>(std::strtoull(words, &end, 10));
  if (*end != '\0' || value <= 0) violation(std::string(name) + " must be a positive number");
}

}  // namespace

Machine::Machine() {
  read_number("EMULATOR_GPUS", profile.gpus);
  read_number("EMULATOR_ARCHITECTURE", profile.architecture);
  read_number("EMULATOR_DRIVER", profile.driver);
  read_number("EMULATOR_ROCM", profile.rocm);
  read_number("EMULATOR_MEMORY", profile.memory);
  read_number("EMULATOR_PINNABLE", profile.pinnable);
  read_number("EMULATOR_EXPORT_UNIT", profile.export_unit);
  profile.shares_any_memory = std::getenv("EMULATOR_SHARE_ANY") != nullptr;
  if (const char* target = std::getenv("EMULATOR_TARGET")) profile.target = target;
  if (const char* refusals = std::getenv("EMULATOR_REFUSE")) profile.refusals = refusals;
  if (const char* losses = std::getenv("EMULATOR_LOSE")) profile.losses = losses;
  if (const char* modes = std::getenv("EMULATOR_MODE")) profile.modes = modes;
  if (const char* fence = std::getenv("EMULATOR_WITHOUT")) profile.missing_fence = fence;
  if (const char* file = std::getenv("EMULATOR_SLICES")) profile.time_slices = file;
  read_number("EMULATOR_SEED", profile.seed);
}

Machine& machine() {
  static auto* const instance = new Machine;
  return *instance;
}

void violation(const std::string& rule) {
  std::fprintf(stderr, "emulator: violation: %s\n", rule.c_str());
  std::abort();
}

}  // namespace emulator

emulator::SideEffects emulator_side_effects() {
  const std::lock_guard lock(emulator::machine().mutex);
  return emulator::machine().side_effects;
}

emulator::Counts emulator_counts() {
  const std::lock_guard lock(emulator::machine().mutex);
  return emulator::machine().counts;
}

void emulator_fault_after(int launches, bool kills) {
  const std::lock_guard lock(emulator::machine().mutex);
  emulator::machine().launches_until_fault = launches;
  emulator::machine().fault_kills = kills;
}
