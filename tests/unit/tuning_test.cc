#include <gmock/gmock.h>

#include <fstream>

#include "base/error.h"
#include "coll/tuning_file.h"

namespace convoy::coll {
namespace {

Selection selection_from(const std::string& contents) {
  const std::string path = testing::TempDir() + text("convoy-tuning-", getpid());
  std::ofstream(path) << contents;
  const std::shared_ptr<void> removal(nullptr, [&](void*) { std::remove(path.c_str()); });
  Selection selection("");
  read_tuning_file(path, selection);
  return selection;
}

TEST(TuningFile, ReadsTheSameHoweverItWasSaved) {
  const Selection plain = selection_from("version 1\nallreduce, bytes>=1M: ring\nbcast: tree(3)\n");
  const Cluster cluster = Cluster::in_blocks({4});
  EXPECT_EQ(plain.choose({Collective::allreduce, 1 << 20, &cluster, Link::gpu}).algorithm,
            Algorithm::ring);
  EXPECT_NE(plain.fingerprint(), Selection("").fingerprint());
  for (const char* contents :
       {"\xef\xbb\xbfversion 1\r\nallreduce, bytes>=1M: ring\r\nbcast: tree(3)",
        "# mine; see: notes\n\n  Version\t1  # first\nMPI_ALLREDUCE , Bytes >= 1 MiB : Ring\n "
        "\nbcast:tree( 3 );\n",
        "version\u00a01\nallreduce,\u00a0bytes\u00a0\u2265\u202f1.0\u00a0MiB: "
        "ring\u00a0\n\u00a0\nbcast: tree(3)\u200b",
        "version = 1\rallreduce,bytes>=1024k:ring\rbcast: tree(3)\r"}) {
    EXPECT_EQ(selection_from(contents).fingerprint(), plain.fingerprint()) << contents;
  }
}

TEST(TuningFile, NamesTheLineThatIsWrong) {
  for (const auto& [contents, complaint] : std::vector<std::pair<std::string, std::string>>{
           {"version 1\r\n\r\n# x\r\nallreduce: rign\r\n", "line 4: in the rule 'allreduce: rign'"},
           {"\nring\n", "line 2: the line 'version 1' must come"},
           {"version 2\n", "line 1: this Convoy reads version 1, not 2"},
           {"# nothing\n", "is empty"},
           {std::string("\xff\xfe"
                        "v\0e\0",
                        6),
            "save it as UTF-8"}}) {
    EXPECT_THAT([contents = contents] { selection_from(contents); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(complaint)));
  }
}

}  // namespace
}  // namespace convoy::coll
