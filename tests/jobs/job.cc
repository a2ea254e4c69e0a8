#include "tests/jobs/job.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "config.h"

namespace test {
namespace {

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// scripts/bundle puts what the tests need of both trees into one folder.
std::string in_bundle_or(const char* tree) {
  const std::string bundle = environment("CONVOY_TEST_BUNDLE");
  return bundle.empty() ? tree : bundle;
}

// Each once. If nothing else ran, the job's own test is skipped too.
void pass_on_skips(const std::string& output) {
  static std::set<std::string> said;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    if (line.rfind("skipped ", 0) == 0 && said.insert(line).second) std::puts(line.c_str());
  }
  if (output.find("every test was skipped") != std::string::npos) GTEST_SKIP() << output;
}

}  // namespace

std::vector<std::string> Finished::messages() const {
  std::vector<std::string> found;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    if (line.rfind("convoy", 0) == 0) found.push_back(line);
  }
  return found;
}

Finished run(const std::vector<std::string>& command, const std::vector<std::string>& last_words) {
  const std::string patience = environment("CONVOY_TEST_TIMEOUT");
  std::vector<const char*> words = {"timeout", "--kill-after=10",
                                    patience.empty() ? "240" : patience.c_str()};
  // In the bundle's process group, so that the end of a part ends its jobs too.
  if (!environment("CONVOY_TEST_BUNDLE").empty()) words.insert(words.begin() + 1, "--foreground");
  for (const std::string& word : command) words.push_back(word.c_str());
  words.push_back(nullptr);

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return {-1, "no pipe"};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, words[0], &actions, nullptr, const_cast<char**>(words.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);

  Finished finished{-1, error == 0 ? "" : "cannot start timeout(1)"};
  std::array<char, 4096> chunk{};
  bool waiting = !last_words.empty();
  for (ssize_t bytes = 0; (bytes = read(ends[0], chunk.data(), chunk.size())) > 0;) {
    finished.output.append(chunk.data(), bytes);
    const auto said = [&](const std::string& last) {
      return finished.output.find(last) != std::string::npos;
    };
    if (waiting && std::all_of(last_words.begin(), last_words.end(), said)) {
      kill(child, SIGTERM);
      waiting = false;
    }
  }
  close(ends[0]);
  int status = 0;
  if (error == 0 && waitpid(child, &status, 0) == child && WIFEXITED(status)) {
    finished.status = WEXITSTATUS(status);
  }
  return finished;
}

std::string built(const std::string& path) { return in_bundle_or(CONVOY_BUILD_DIR) + "/" + path; }
std::string source(const std::string& path) { return in_bundle_or(CONVOY_SOURCE_DIR) + "/" + path; }

ScratchFolder::ScratchFolder() : path_(testing::TempDir() + "convoy-test-XXXXXX") {
  EXPECT_NE(mkdtemp(path_.data()), nullptr);
}

ScratchFolder::~ScratchFolder() { std::filesystem::remove_all(path_); }

std::set<std::string> shared_memory_now() {
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator("/dev/shm"))
    names.insert(entry.path());
  std::ifstream segments("/proc/sysvipc/shm");
  for (std::string line; std::getline(segments, line);) names.insert(line.substr(0, 21));
  return names;
}

std::vector<Mpi> all_mpis() {
  if (!environment("CONVOY_TEST_BUNDLE").empty()) return {{"openmpi", built("mpi/bin/mpirun")}};
  std::vector<Mpi> found;
  for (const Mpi& mpi : {Mpi{"openmpi", OPENMPI_RUN}, Mpi{"mpich", MPICH_RUN}}) {
    if (mpi.launcher.empty()) continue;
    found.insert(mpi.launcher == MPI_RUN ? found.begin() : found.end(), mpi);
  }
  return found;
}

bool on_real_gpu() { return environment("CONVOY_TEST_GPU") == "real"; }

bool on_rocm() { return environment("TEST_VENDOR") == "rocm"; }
bool has_gpu_tests(bool rocm) {
  return std::array{CONVOY_HAVE_CUDA, CONVOY_HAVE_HIP_HEADER}[rocm ? 1 : 0] != 0;
}
std::string sanitizer() { return environment("CONVOY_TEST_PRELOAD"); }

Job::Job(int ranks) : Job(ranks, all_mpis().front()) {}

Job::Job(int ranks, Mpi mpi) : mpi_(std::move(mpi)), environments_(ranks) {
  preload("");
  // Open MPI's AVX ops saturate small integers.
  set("OMPI_MCA_op=^avx");
  if (on_real_gpu()) return;
  set(text("EMULATOR_EXPORT_UNIT=", environment("EMULATOR_EXPORT_UNIT")));
  const std::string path = environment("LD_LIBRARY_PATH");
  set(text("LD_LIBRARY_PATH=", built("tests/lib/.libs"), path.empty() ? "" : ":", path));
  // Ordinals are private: each rank's number for its own GPU means another one to the others.
  for (int rank = 0; rank < ranks; ++rank) {
    std::string visible = "CUDA_VISIBLE_DEVICES=";
    for (int ordinal = 0; ordinal < 8; ++ordinal)
      visible += text((10 + 2 * rank - ordinal) % 8, ",");
    set_on(rank, visible);
  }
}

Job& Job::preload(const std::string& library) {
  const std::string other = environment("CONVOY_TEST_LIBRARY");
  const std::string convoy = other.empty() ? built("lib/.libs/libconvoy.so") : other;
  return set(text("LD_PRELOAD=", sanitizer(), " ", convoy, " ", library));
}

Job& Job::launch_with(std::vector<std::string> options) {
  launcher_options_ = std::move(options);
  return *this;
}

Job& Job::on_nodes(std::string nodes) {
  nodes_ = std::move(nodes);
  return *this;
}

Job& Job::set(const std::string& variable) {
  for (auto& variables : environments_) variables.push_back(variable);
  return *this;
}

Job& Job::set_on(int rank, const std::string& variable) {
  environments_[rank].push_back(variable);
  return *this;
}

Finished Job::run_program(const std::vector<std::string>& command) const {
  std::vector<std::string> words = {source("scripts/local-mpirun"), mpi_.launcher};
  if (!nodes_.empty()) {
    const int count = *std::max_element(nodes_.begin(), nodes_.end()) - '0' + 1;
    words = {source("scripts/on-nodes"), text(count), mpi_.launcher};
  }
  words.insert(words.end(), launcher_options_.begin(), launcher_options_.end());
  std::string hosts;
  for (const char node : nodes_) hosts += text(hosts.empty() ? "" : ",", "node", node);
  const bool takes_one_list = mpi_.name == "mpich";
  if (takes_one_list && !hosts.empty()) words.insert(words.end(), {"-hosts", hosts});
  for (const auto& variables : environments_) {
    if (&variables != environments_.data()) words.emplace_back(":");
    if (!nodes_.empty() && !takes_one_list)
      words.insert(words.end(), {"-host", text("node", nodes_[&variables - environments_.data()])});
    words.insert(words.end(), {"-n", "1", "env"});
    words.insert(words.end(), variables.begin(), variables.end());
    words.insert(words.end(), command.begin(), command.end());
  }
  return run(words, last_words_);
}

Finished Job::run_tests(const std::string& filter) const {
  Finished finished =
      run_program({built("tests/bin/ranks-" + mpi_.name), "--gtest_filter=" + filter});
  pass_on_skips(finished.output);
  return finished;
}

void Job::says_after_a_death(const std::string& filter, const std::vector<std::string>& words) {
  // Else the launcher would end the job before anyone noticed.
  launch_with({"--enable-recovery"});
  // With daemons it may then never end. Without, it must be left to clear up after the ranks.
  if (!nodes_.empty()) last_words_ = words;
  const Finished finished = run_tests(filter);
  for (const std::string& word : words) EXPECT_THAT(finished.output, HasSubstr(word));
}

void Job::passes(const std::string& filter) const {
  const Finished finished = run_tests(filter);
  EXPECT_EQ(finished.status, 0) << filter << "\n" << finished.output;
  EXPECT_THAT(finished.messages(), testing::IsEmpty());
}

void Job::passes_with_notice(const std::string& filter, const std::string& notice) const {
  const Finished finished = run_tests(filter);
  EXPECT_EQ(finished.status, 0) << filter << "\n" << finished.output;
  EXPECT_THAT(finished.messages(), testing::ElementsAre(ContainsRegex(notice)));
}

void Job::passes_saying(const std::string& filter, const std::vector<std::string>& messages) const {
  const Finished finished = run_tests(filter);
  EXPECT_EQ(finished.status, 0) << filter << "\n" << finished.output;
  for (const std::string& message : messages) EXPECT_THAT(finished.output, HasSubstr(message));
}

void expect_same_sums_with_less_scratch(const Job& job) {
  const auto sums_of = [](const Job& variant, const char* route) {
    const Finished finished = variant.run_tests("SumOrder.*");
    EXPECT_EQ(finished.status, 0) << finished.output;
    EXPECT_THAT(finished.output, HasSubstr(route));
    const size_t start = finished.output.find("sums:");
    return finished.output.substr(start, finished.output.find('\n', start) - start);
  };
  const std::string ample = sums_of(job, "over gpu");
  EXPECT_EQ(sums_of(Job(job).set("CONVOY_SCRATCH=2M"), "over gpu"), ample);
  EXPECT_EQ(sums_of(Job(job).set("CONVOY_SCRATCH=4M"), "over gpu"), ample);
  EXPECT_EQ(sums_of(Job(job).set("CONVOY_DEVICE_FLAGS=0"), "over gpu"), ample);
  EXPECT_EQ(sums_of(Job(job).set_on(1, "EMULATOR_REFUSE=alloc"), "no device scratch"), ample);
}

}  // namespace test
