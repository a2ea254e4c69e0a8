#pragma once

#include <gmock/gmock.h>

#include <set>
#include <string>
#include <vector>

#include "base/error.h"

namespace test {

using convoy::text;
using testing::ContainsRegex;
using testing::HasSubstr;

struct Finished {
  int status;
  std::string output;  // standard output and error together

  // The lines that Convoy itself wrote.
  std::vector<std::string> messages() const;
};

// Runs a command, with a time-out. If there are `last_words`, it is ended once it has said them
// all.
Finished run(const std::vector<std::string>& command,
             const std::vector<std::string>& last_words = {});

// The absolute path of something in the build tree, or the source tree.
std::string built(const std::string& path);
std::string source(const std::string& path);

// An empty folder, for as long as this lives.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

// The files of /dev/shm, and the System V segments.
std::set<std::string> shared_memory_now();

// An MPI that Convoy was built for.
struct Mpi {
  std::string name;
  std::string launcher;
};
std::vector<Mpi> all_mpis();
inline void PrintTo(const Mpi& mpi, std::ostream* out) { *out << mpi.name; }

// CONVOY_TEST_GPU=real leaves the emulator out.
bool on_real_gpu();
// TEST_VENDOR=rocm
bool on_rocm();

// The runtime that must be preloaded first, if the build has a sanitizer.
std::string sanitizer();

// A parallel job under the preload.
class Job {
 public:
  // On the first MPI.
  explicit Job(int ranks);
  Job(int ranks, Mpi mpi);

  // Takes NAME=value.
  Job& set(const std::string& variable);
  Job& set_on(int rank, const std::string& variable);
  // After Convoy.
  Job& preload(const std::string& library);
  Job& launch_with(std::vector<std::string> options);
  // Takes a digit for each rank: its node, of those that scripts/on-nodes makes.
  Job& on_nodes(std::string nodes);
  // On the host engine.
  Job& on_host() { return set("CONVOY_HOST=1").set("TEST_MEMORY=host"); }
  Job& host_driven() {
    return set("CONVOY_DEVICE_FLAGS=0").set("TEST_LINK=gpu: host-driven by choice");
  }
  // The emulator's clock stands still, so that launches can be counted.
  Job& never_parking() { return set("EMULATOR_MODE=patient"); }

  Finished run_program(const std::vector<std::string>& command) const;
  // Runs tests of tests/mpi.
  Finished run_tests(const std::string& filter) const;
  // Expects them to pass, and Convoy to say nothing.
  void passes(const std::string& filter) const;
  // Expects them to pass, and Convoy to say one thing.
  void passes_with_notice(const std::string& filter, const std::string& notice) const;
  // Expects them to pass, and Convoy to say at least these things.
  void passes_saying(const std::string& filter, const std::vector<std::string>& messages) const;
  // For tests in which a rank is killed: expects the others to say all this.
  void says_after_a_death(const std::string& filter, const std::vector<std::string>& words);

 private:
  std::vector<std::string> last_words_;
  Mpi mpi_;
  std::string nodes_;
  std::vector<std::string> launcher_options_;
  std::vector<std::vector<std::string>> environments_;  // by rank
};

// Runs SumOrder.* with ample scratch, with little, and with none on one rank's GPU.
void expect_same_sums_with_less_scratch(const Job& job);

// What every vendor runs.
constexpr const char* kCollectiveTests =
    "Collectives.*:MemoryKinds.*:Ops.*:Routing.*:Device.*:Learning.*:Options.*:";
constexpr const char* kOtherDeviceTests =
    "Forms.*:Requests.*:Random.*:Messages.*:Neighbours.*:OtherCalls.*:Overlap.*:";

// Whether the tests were built for the GPUs that TEST_VENDOR names.
bool has_gpu_tests(bool rocm = on_rocm());

#define NEEDS_GPU() \
  if (!::test::has_gpu_tests()) GTEST_SKIP() << "built without this vendor's toolkit"
#define NEEDS_EMULATOR() \
  if (!::test::has_gpu_tests() || ::test::on_real_gpu()) GTEST_SKIP() << "needs the emulator"
#define NEEDS_EMULATED_CUDA()                                          \
  if (!CONVOY_HAVE_CUDA || ::test::on_real_gpu() || ::test::on_rocm()) \
  GTEST_SKIP() << "needs the emulator of CUDA"

}  // namespace test
