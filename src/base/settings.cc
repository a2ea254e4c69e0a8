#include "base/settings.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "base/error.h"
#include "base/words.h"

namespace convoy {
namespace {

void parse(const char* words, bool& value) { value = parse_switch(words); }
void parse(const char* words, uint64_t& value) { value = parse_bytes(words); }
void parse(const char* words, std::string& value) { value = tidy(words); }
void parse(const char* words, int& value) {
  const uint64_t seconds = parse_number(words);
  if (seconds > INT_MAX) fail("'", words, "' is too large");
  value = static_cast<int>(seconds);
}

void parse(const char* words, FileName& value) { value.name = words; }

constexpr std::array kNetworkNames = {"auto", "ucx", "mpi"};

void parse(const char* words, NetworkChoice& value) {
  const auto* found = std::find(kNetworkNames.begin(), kNetworkNames.end(), tidy(words));
  if (found == kNetworkNames.end()) fail("'", words, "' is not one of auto, ucx, mpi");
  value = static_cast<NetworkChoice>(found - kNetworkNames.begin());
}

template <class Value>
std::string show(const Value& value) {
  return text(value);
}
std::string show(uint64_t bytes) {
  // Exact, since ranks compare it.
  const std::string rounded = format_bytes(bytes);
  return rounded.find('.') == std::string::npos ? rounded : text(bytes);
}
std::string show(const FileName& value) { return value.name; }
std::string show(NetworkChoice value) { return kNetworkNames[static_cast<size_t>(value)]; }

}  // namespace

const std::vector<Setting>& setting_table() {
  static const auto* const table = new std::vector<Setting>{
      {"CONVOY_DISABLE", &Settings::disable, "0", true, "Pass every call to MPI unchanged."},
      {"CONVOY_HOST", &Settings::host, "0", true, "Run host buffers on the engine too."},
      {"CONVOY_ARM", &Settings::arm, "0", true,
       "Set up the engine when a communicator is made, for programs that never block."},
      {"CONVOY_ADVERTISE", &Settings::advertise, "1", false,
       "Answer yes when the program asks whether its MPI is CUDA-aware."},
      {"CONVOY_REPORT", &Settings::report, "0", false,
       "Print the calls and their routes at MPI_Finalize."},
      {"CONVOY_ALGORITHM", &Settings::algorithm, "", true,
       "Selection rules that come before the built-in ones."},
      {"CONVOY_THRESHOLD", &Settings::threshold, "16K", true,
       "The smallest call that may take the engine."},
      {"CONVOY_SCRATCH", &Settings::scratch, "512M", false,
       "The most scratch that a process holds, in device memory and again in shared memory."},
      {"CONVOY_TIMEOUT", &Settings::timeout, "0", false,
       "Seconds without progress after which one of Convoy's own waits fails; 0 is never."},
      {"CONVOY_NETWORK", &Settings::network, "auto", true,
       "What carries data between nodes: ucx, mpi, or auto."},
      {"CONVOY_TOPOLOGY", &Settings::topology, "", false,
       "An hwloc XML file that describes the node, in place of what is detected."},
  };
  return *table;
}

std::string Setting::value_in(const Settings& settings) const {
  return std::visit([&](auto field) { return show(settings.*field); }, member);
}

Settings read_settings(const std::function<const char*(const char*)>& environment) {
  Settings result;
  for (const Setting& setting : setting_table()) {
    const char* words = environment(setting.name);
    if (words == nullptr || tidy(words).empty()) words = setting.fallback;
    try {
      std::visit([&](auto field) { parse(words, result.*field); }, setting.member);
    } catch (const Error& error) {
      fail(setting.name, ": ", error.what());
    }
  }
  return result;
}

const Settings& settings() {
  static const auto* const instance = new Settings(read_settings(std::getenv));
  return *instance;
}

}  // namespace convoy
