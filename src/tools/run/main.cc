#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <iomanip>
#include <iostream>

#include "base/error.h"
#include "base/settings.h"
#include "base/words.h"
#include "config.h"
#include "tools/arguments.h"
#include "tools/run/nearest.h"

namespace convoy::run {
namespace {

// As shells have them.
constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

std::string flag_of(const Setting& setting) {
  std::string flag = tidy(setting.name + std::strlen("CONVOY_"));
  std::replace(flag.begin(), flag.end(), '_', '-');
  return flag;
}

bool is_switch(const Setting& setting) {
  return std::holds_alternative<bool Settings::*>(setting.member);
}

void print_usage() {
  std::cout << "Usage: mpirun -n RANKS convoy-run [OPTION]... PROGRAM [ARGUMENT]...\n"
               "Runs a program with Convoy preloaded. srun works likewise.\n\n";
  const auto row = [](const std::string& flag, const char* meaning) {
    std::cout << "  " << std::left << std::setw(23) << flag << meaning << "\n";
  };
  row("--nearest-gpu", "Make a GPU near the rank's CPUs its device 0.");
  for (const Setting& setting : setting_table()) {
    row("--" + flag_of(setting) + (is_switch(setting) ? "[=no]" : " VALUE"), setting.meaning);
  }
  row("--version, --help", "Show the version, or this.");
}

// Relative to this program first, so that an installation may be moved.
std::filesystem::path find_shim() {
  std::error_code ignored;
  const auto top =
      std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
  const std::filesystem::path installed = CONVOY_LIBDIR;
  for (const auto& folder : {top / installed.filename(), top / "lib/.libs", installed}) {
    if (exists(folder / "libconvoy.so", ignored)) return folder / "libconvoy.so";
  }
  fail("cannot find libconvoy.so in ", top / installed.filename(), " or ", installed);
}

void append(const char* variable, const std::string& entry) {
  const char* before = std::getenv(variable);
  setenv(variable,
         (before == nullptr || *before == '\0' ? entry : text(before, ":", entry)).c_str(), 1);
}

// After what is there, since a sanitizer must come first, and a tool may be on either side.
void preload() {
  const char* before = std::getenv("LD_PRELOAD");
  if (before != nullptr && std::strstr(before, "libconvoy.so") != nullptr) return;
  const std::filesystem::path shim = find_shim();
  if (shim.string().find(':') != std::string::npos)
    fail("the loader cannot take the colon in ", shim);
  // A blank would split an entry of LD_PRELOAD, but does no harm in the search path.
  const bool has_blank = shim.string().find(' ') != std::string::npos;
  if (has_blank) append("LD_LIBRARY_PATH", shim.parent_path());
  append("LD_PRELOAD", has_blank ? shim.filename() : shim);
}

int run(char** argv) {
  bool nearest = false;
  bool help = false;
  bool version = false;
  using tools::Option;
  std::vector options = {Option::flag("nearest-gpu", nearest), Option::flag("help", help),
                         Option::flag("version", version)};
  for (const Setting& setting : setting_table()) {
    options.push_back(
        {flag_of(setting), is_switch(setting) ? optional_argument : required_argument,
         [&](const char* value) { setenv(setting.name, value != nullptr ? value : "1", 1); }});
  }
  char** word = tools::read_options(argv, options);
  if (help) print_usage();
  if (version) std::cout << "Convoy " PACKAGE_VERSION "\n";
  if (help || version) return EXIT_SUCCESS;
  if (*word == nullptr) fail("no program was named; see --help");
  // A bad value is left to MPI_Init, which says it once and not on every rank.
  if (nearest) put_nearest_gpu_first();
  preload();
  execvp(*word, word);
  const int cause = errno;
  std::cerr << text("convoy-run: cannot run '", *word, "': ", std::strerror(cause), "\n");
  return cause == ENOENT ? kNotFound : kCannotRun;
}

}  // namespace
}  // namespace convoy::run

int main(int /*argc*/, char** argv) {
  try {
    return convoy::run::run(argv);
  } catch (const std::exception& error) {
    std::cerr << convoy::text("convoy-run: ", error.what(), "\n");
    return convoy::tools::kBadUsage;
  }
}
