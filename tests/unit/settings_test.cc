#include "base/settings.h"

#include <gmock/gmock.h>

#include <fstream>
#include <map>

#include "base/error.h"
#include "base/numbers.h"
#include "base/words.h"

namespace convoy {
namespace {

Settings settings_from(const std::map<std::string, const char*>& variables) {
  return read_settings([&](const char* name) {
    const auto found = variables.find(name);
    return found == variables.end() ? nullptr : found->second;
  });
}

TEST(Settings, AreReadAsPeopleTypeThem) {
  const Settings settings = settings_from({{"CONVOY_HOST", " Yes "},
                                           {"CONVOY_REPORT", "OFF"},
                                           {"CONVOY_THRESHOLD", "1 MiB"},
                                           {"CONVOY_SCRATCH", ""},
                                           {"CONVOY_STREAM", "None "},
                                           {"CONVOY_MPI_AWARE", "1"},
                                           {"CONVOY_PEER_ACCESS", "NO"},
                                           {"CONVOY_TIMEOUT", "30"}});
  EXPECT_TRUE(settings.host);
  EXPECT_FALSE(settings.report);
  EXPECT_FALSE(settings.disable);
  EXPECT_EQ(settings.threshold, kMiB);
  EXPECT_EQ(settings.scratch, 512 * kMiB);
  EXPECT_EQ(settings_from({{"CONVOY_SCRATCH", "1.5G"}}).scratch, 1536 * kMiB);
  EXPECT_EQ(settings.timeout.count, 30);
  EXPECT_EQ(settings.stream, StreamChoice::none);
  EXPECT_EQ(settings.mpi_aware, Override::yes);
  EXPECT_EQ(settings.peer_access, Override::no);
}

TEST(Settings, NameABadValue) {
  for (const auto& variable :
       std::vector<std::pair<std::string, const char*>>{{"CONVOY_HOST", "2"},
                                                        {"CONVOY_STREAM", "0"},
                                                        {"CONVOY_PEER_ACCESS", "maybe"},
                                                        {"CONVOY_SCRATCH", "-1"},
                                                        {"CONVOY_SCRATCH", "1.5"},
                                                        {"CONVOY_SCRATCH", "M"},
                                                        {"CONVOY_SCRATCH", "99999999999T"},
                                                        {"CONVOY_TIMEOUT", "soon"},
                                                        {"CONVOY_TIMEOUT", "9999999999"}}) {
    EXPECT_THAT([&] { settings_from({variable}); },
                testing::ThrowsMessage<Error>(
                    testing::StartsWith(text(variable.first, ": '", variable.second, "' is "))));
  }
}

TEST(Settings, AreAllInTheManual) {
  const std::string manual = text(std::ifstream(CONVOY_SOURCE_DIR "/docs/settings.md").rdbuf());
  for (const Setting& setting : setting_table()) {
    EXPECT_THAT(manual, testing::HasSubstr(text("| `", setting.name, "` | ", setting.fallback,
                                                " | ", setting.affects_routing ? "yes" : "no",
                                                " | ", setting.meaning)));
  }
}

TEST(Words, ShowBytesInTheirUnit) {
  EXPECT_EQ(format_bytes(0), "0 B");
  EXPECT_EQ(format_bytes(1536), "1.5 KiB");
  EXPECT_EQ(format_bytes(16 * kMiB), "16 MiB");
}

}  // namespace
}  // namespace convoy
