#include "tools/bench/setup/site.h"

#include <cstring>

#include "base/settings.h"
#include "convoy.h"
#include "gpu/discovery/runtimes.h"
#include "tools/bench/setup/workload.h"

namespace convoy::bench {
namespace {

std::string mpi_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> version{};
  int length = 0;
  MPI_Get_library_version(version.data(), &length);
  std::istringstream line(std::string(version.data(), std::strcspn(version.data(), ",\n")));
  std::string words;
  for (std::string word; line >> word;) words += (words.empty() ? "" : " ") + word;
  return words;
}

std::string why_not_served() {
  if (settings().disable) return "CONVOY_DISABLE is set. Unset it";
  char byte = 0;
  MPI_Bcast(&byte, 1, MPI_BYTE, 0, MPI_COMM_SELF);
  if (*convoy_last_route() != '\0') return {};
  return "Convoy does not see the MPI calls. Load libconvoy.so before the MPI library, and build it"
         " for this family of MPI";
}

}  // namespace

Site::Site(const Team& team, bool wants_gpu)
    : team(team), mpi(mpi_version()), not_served(team.first_error_text(why_not_served())) {
  if (!wants_gpu) return;
  const auto [started, refusal] = gpu::start_gpu(team.rank_on_node());
  no_gpu = team.first_error_text(refusal);
  if (no_gpu.empty()) device = started;
}

std::unique_ptr<Buffers> Site::allocate(Memory memory, uint64_t bytes) const {
  std::unique_ptr<Buffers> buffers;
  team.together(
      [&] { buffers = std::make_unique<Buffers>(memory, room_for(bytes, team.ranks()), device); });
  return buffers;
}

std::string Site::describe() const {
  const auto some = [](int count, const char* noun) {
    return text(count, " ", noun, count == 1 ? "" : "s");
  };
  return text(some(team.ranks(), "rank"), " on ", some(team.nodes(), "node"), ", over ", mpi,
              device == nullptr ? "" : ", with " + device->name());
}

}  // namespace convoy::bench
