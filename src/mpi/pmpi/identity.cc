#include "mpi/pmpi/identity.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/error.h"
#include "base/numbers.h"
#include "mpi/pmpi/real.h"

namespace convoy::mpi {
namespace {

std::optional<MPI_Group> world_group;

std::vector<int> world_ranks_of(MPI_Comm comm) {
  MPI_Group group = MPI_GROUP_NULL;
  check(PMPI_Comm_group(comm, &group), "MPI_Comm_group");
  int size = 0;
  PMPI_Group_size(group, &size);
  std::vector<int> ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  std::vector<int> translated(size, MPI_UNDEFINED);
  // A duplicate shares its group, which spares a search that may take quadratic time.
  if (group == world_group) {
    translated = ranks;
  } else if (world_group) {
    PMPI_Group_translate_ranks(group, size, ranks.data(), *world_group, translated.data());
  }
  PMPI_Group_free(&group);
  return translated;
}

}  // namespace

std::string name_of(MPI_Comm comm) {
  std::array<char, MPI_MAX_OBJECT_NAME + 1> name{};
  int length = 0;
  PMPI_Comm_get_name(comm, name.data(), &length);
  return name.data();
}

std::string describe_ranks(const std::vector<int>& ranks) {
  constexpr size_t kLongest = 120;
  std::string words;
  for (size_t first = 0; first < ranks.size();) {
    if (words.size() > kLongest) return text(words, " and ", ranks.size() - first, " more");
    const int step = first + 1 < ranks.size() ? ranks[first + 1] - ranks[first] : 0;
    size_t last = first;
    while (step > 0 && last + 1 < ranks.size() && ranks[last + 1] - ranks[last] == step) ++last;
    if (step > 1 && last - first < 3) last = first;
    words += text(first == 0 ? "" : ",", ranks[first]);
    if (last > first) words += text("-", ranks[last], step > 1 ? text(" step ", step) : "");
    first = last + 1;
  }
  return words;
}

void Identity::set_world(std::optional<MPI_Group> group) { world_group = group; }

std::vector<int> Identity::ranks_in(MPI_Comm comm, const std::vector<int>& world_ranks) {
  MPI_Group group = MPI_GROUP_NULL;
  check(PMPI_Comm_group(comm, &group), "MPI_Comm_group");
  std::vector<int> ranks = world_ranks;
  if (world_group && group != world_group) {
    PMPI_Group_translate_ranks(*world_group, static_cast<int>(ranks.size()), world_ranks.data(),
                               group, ranks.data());
  }
  PMPI_Group_free(&group);
  return ranks;
}

int Identity::world_rank_in(MPI_Group group, int rank) {
  int translated = rank;
  if (world_group && group != world_group)
    PMPI_Group_translate_ranks(group, 1, &rank, *world_group, &translated);
  return translated;
}

Identity Identity::of(MPI_Comm comm) {
  Identity identity{name_of(comm), world_ranks_of(comm), {}};
  if (std::count(identity.members.begin(), identity.members.end(), MPI_UNDEFINED) == 0) {
    identity.members_in_words = describe_ranks(identity.members);
  }
  for (const int member : identity.members)
    identity.members_print = mix(identity.members_print, member);
  return identity;
}

std::string Identity::describe() const {
  std::string shown = name;
  // One message is one line.
  std::replace_if(shown.begin(), shown.end(), [](unsigned char c) { return c < ' '; }, '?');
  return text(name.empty() ? "unnamed communicator" : text("communicator '", shown, "'"), ", ",
              members_in_words.empty() ? "ranks outside MPI_COMM_WORLD"
              : members.size() == 1    ? "world rank "
                                       : "world ranks ",
              members_in_words);
}

}  // namespace convoy::mpi
