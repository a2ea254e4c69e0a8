#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

namespace convoy {

enum class NetworkChoice : uint8_t { automatic, ucx, mpi };

// Unlike other text, it is taken as it is.
struct FileName {
  std::string name;
};

// What the CONVOY_ variables say. setting_table() describes each member.
struct Settings {
  bool disable = false;
  bool host = false;
  bool arm = false;
  bool advertise = false;
  bool report = false;
  std::string algorithm;
  uint64_t threshold = 0;
  uint64_t scratch = 0;
  int timeout = 0;
  NetworkChoice network = NetworkChoice::automatic;
  FileName topology;
};

struct Setting {
  const char* name;
  // The type picks the syntax: a switch, a size, seconds, text, and so on.
  std::variant<bool Settings::*, uint64_t Settings::*, int Settings::*, std::string Settings::*,
               NetworkChoice Settings::*, FileName Settings::*>
      member;
  const char* fallback;
  bool affects_routing;  // and must therefore be the same on all ranks
  const char* meaning;

  std::string value_in(const Settings& settings) const;
};

const std::vector<Setting>& setting_table();

// An unset or empty variable has its default. Throws an Error that names a bad one.
Settings read_settings(const std::function<const char*(const char*)>& environment);

// The settings of this process, read on first use.
const Settings& settings();

}  // namespace convoy
