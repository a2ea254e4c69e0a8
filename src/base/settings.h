#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

namespace convoy {

enum class NetworkChoice : uint8_t { automatic, ucx, mpi };
enum class BackendChoice : uint8_t { convoy, mpi, nccl, rccl, oneccl };

enum class StreamChoice : uint8_t { default_stream, none };
// For what Convoy finds out by itself, unless it is told.
enum class Override : uint8_t { automatic, yes, no };

// Unlike other text, it keeps its letter case.
struct FileName {
  std::string name;
};

struct Seconds {
  int count = 0;
};

// What the CONVOY_ variables say. settings.def describes each member.
struct Settings {
  bool disable = false;
  bool host = false;
  bool arm = false;
  BackendChoice backend = BackendChoice::convoy;
  int backend_limit = 0;
  std::string algorithm;
  FileName tuning;
  uint64_t threshold = 0;
  uint64_t scratch = 0;
  bool zero_copy = false;
  bool narrow_sums = false;
  bool device_flags = false;
  bool messages = false;
  StreamChoice stream = StreamChoice::default_stream;
  Override mpi_aware = Override::automatic;
  Override peer_access = Override::automatic;
  int mappings = 0;
  NetworkChoice network = NetworkChoice::automatic;
  Override gpudirect = Override::automatic;
  FileName topology;
  bool advertise = false;
  bool report = false;
  FileName report_file;
  bool log = false;
  bool check = false;
  Seconds warn_after;
  Seconds timeout;
};

struct Setting {
  const char* name;
  // The type picks the syntax: a switch, a size, a number, text, and so on.
  std::variant<bool Settings::*, uint64_t Settings::*, int Settings::*, Seconds Settings::*,
               std::string Settings::*, NetworkChoice Settings::*, BackendChoice Settings::*,
               StreamChoice Settings::*, Override Settings::*, FileName Settings::*>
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

// For the Open MPI component, before that: where a setting comes from if the environment lacks it.
void set_setting_fallback(const char* (*fallback)(const char* name));

// A remark on each variable that looks like a setting and is none.
std::vector<std::string> misspelt_settings(const char* const* environment);

// Communicators have this choice too.
void parse(const std::string& words, BackendChoice& value);
std::string show(BackendChoice value);
std::string show(StreamChoice value);

}  // namespace convoy
