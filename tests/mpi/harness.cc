#include "tests/mpi/harness.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <unistd.h>

#include <sstream>

#include "convoy.h"

namespace test {

void start_mpi() {
  int started = 0;
  MPI_Initialized(&started);
  int provided = 0;
  const int level = env_number("TEST_THREADS", 0) != 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  if (started == 0) MPI_Init_thread(nullptr, nullptr, level, &provided);
}

int rank_in(MPI_Comm comm) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

int size_of(MPI_Comm comm) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return size;
}

std::string last_route() {
  void* symbol = dlsym(RTLD_DEFAULT, "convoy_last_route");
  return symbol == nullptr ? "Convoy is not loaded"
                           : reinterpret_cast<decltype(&convoy_last_route)>(symbol)();
}

bool mpi_has(const char* function) {
  Dl_info mpi{};
  dladdr(dlsym(RTLD_DEFAULT, "PMPI_Comm_rank"), &mpi);
  return dlsym(dlopen(mpi.dli_fname, RTLD_LAZY | RTLD_NOLOAD), function) != nullptr;
}

static bool mpi_version_begins(const char* words) {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> version{};
  int length = 0;
  MPI_Get_library_version(version.data(), &length);
  return std::string_view(version.data()).rfind(words, 0) == 0;
}

bool mpi_is_open_mpi() { return mpi_version_begins("Open MPI"); }
bool mpi_is_mpich_4_0() { return mpi_version_begins("MPICH Version:\t4.0"); }

Memory usual_memory() {
  const char* chosen = std::getenv("TEST_MEMORY");
  for (const Memory memory : {Memory::host, Memory::pinned, Memory::managed, Memory::pool}) {
    if (chosen != nullptr && std::string(chosen) == name(memory)) return memory;
  }
  return Memory::device;
}

std::string usual_link() {
  if (const char* link = std::getenv("TEST_LINK")) return text("over ", link);
  if (!on_gpu(usual_memory())) return "over host";
  if (on_level_zero()) return "over gpu(: host-driven on this kind of GPU)?";
  // Of a real machine's GPUs the tests know only the number, and not whether MPS runs.
  const bool may_share =
      !emulated() && size_of() > std::min(gpu().count(), env_number("TEST_GPUS", size_of()));
  return may_share ? "over gpu(: host-driven, as ranks share a GPU)?" : "over gpu";
}

std::string usual_route(const std::string& excuse) {
  if (std::getenv("TEST_ANY_ROUTE") != nullptr) return ".*";
  const char* library = std::getenv("CONVOY_BACKEND");
  std::string own = "engine [a-z]+ " + usual_link();
  if (library != nullptr) return text("engine ", library, "|", own, ": the library .*");
  if (excuse.empty() || usual_link().rfind("over gpu", 0) != 0) return own;
  return own + "|engine [a-z]+ over gpu: host-driven, for " + excuse;
}

bool kernels_take_turns() {
  const std::string why = "ranks share a GPU";
  return usual_link().find(why) != std::string::npos && last_route().find(why) != std::string::npos;
}

int error_class(int error) {
  int found = MPI_ERR_UNKNOWN;
  MPI_Error_class(error, &found);
  return found;
}

int set_hint(MPI_Comm comm, const char* key, const char* value) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, key, value);
  const int result = MPI_Comm_set_info(comm, info);
  MPI_Info_free(&info);
  return error_class(result);
}

void expect_sum(MPI_Comm comm, Memory input, Memory output, int count) {
  const Buffer<int> in(input, count, rank_in(comm) + 1);
  const Buffer<int> out(output, count);
  ASSERT_EQ(MPI_Allreduce(in.data(), out.data(), count, MPI_INT, MPI_SUM, comm), MPI_SUCCESS);
  EXPECT_TRUE(same(out.get(), std::vector(count, size_of(comm) * (size_of(comm) + 1) / 2)));
}

MpiTest::MpiTest() {
  start_mpi();
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  rank = rank_in(comm);
  size = size_of(comm);
}

MpiTest::~MpiTest() { MPI_Comm_free(&comm); }

void MpiTest::arm() const {
  expect_sum(comm, usual_memory());
  EXPECT_ENGINE();
}

namespace {

// Silent until the first failure, which ends the job: the other ranks could only hang.
class Listener : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& info) override {
    test_ = text(info.test_suite_name(), ".", info.name());
  }
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (result.skipped()) std::printf("skipped %s: %s\n", test_.c_str(), result.message());
    if (!result.failed()) return;
    std::fprintf(stderr, "%s failed at %s:%d: %s\n", test_.c_str(), result.file_name(),
                 result.line_number(), result.message());
    _exit(EXIT_FAILURE);
  }

  std::string test_;
};

// Jobs name tests by strings, so one that is renamed must not just drop out.
bool every_pattern_names_a_test() {
  const testing::UnitTest& all = *testing::UnitTest::GetInstance();
  std::string filter = GTEST_FLAG_GET(filter);
  std::replace(filter.begin(), filter.end(), '-', ':');
  std::istringstream patterns(filter);
  for (std::string pattern; std::getline(patterns, pattern, ':');) {
    bool found = pattern.empty();
    for (int i = 0; i < all.total_test_suite_count(); ++i) {
      const testing::TestSuite& suite = *all.GetTestSuite(i);
      for (int j = 0; j < suite.total_test_count(); ++j) {
        found |= fnmatch(pattern.c_str(),
                         text(suite.name(), ".", suite.GetTestInfo(j)->name()).c_str(), 0) == 0;
      }
    }
    if (found) continue;
    std::fprintf(stderr, "no test is named %s\n", pattern.c_str());
    return false;
  }
  return true;
}

}  // namespace
}  // namespace test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  delete listeners.Release(listeners.default_result_printer());
  listeners.Append(new test::Listener);
  if (!test::every_pattern_names_a_test()) return EXIT_FAILURE;
  const int result = RUN_ALL_TESTS();
  const testing::UnitTest& all = *testing::UnitTest::GetInstance();
  if (all.test_to_run_count() == 0) {
    std::fputs("no test ran\n", stderr);
    return EXIT_FAILURE;
  }
  if (all.successful_test_count() == 0) std::puts("every test was skipped");
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  if (started != ended && std::getenv("TEST_FINALIZE_AT_EXIT") == nullptr) MPI_Finalize();
  return result;
}
