#include "tools/bench/output/output_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "base/error.h"

namespace convoy::bench {
namespace {

[[noreturn]] void cannot_write(const std::string& path, int error) {
  fail("cannot write '", path, "': ", std::strerror(error));
}

std::string draft_beside(const std::string& path) {
  return text(resolve_path(path), ".", getpid(), ".new");
}

// Returns an errno, or 0.
int put(const std::string& path, const char* mode, const std::string& contents) {
  FILE* file = std::fopen(path.c_str(), mode);
  if (file == nullptr) return errno;
  const bool whole = std::fwrite(contents.data(), 1, contents.size(), file) == contents.size();
  const int error = whole ? 0 : errno;
  return std::fclose(file) != 0 ? errno : error;
}

}  // namespace

std::string resolve_path(const std::string& path) {
  std::error_code error;
  const auto resolved = std::filesystem::weakly_canonical(std::filesystem::absolute(path), error);
  return path == "-" || error ? path : resolved.string();
}

void check_writable(const std::string& path) {
  if (path == "-") return;
  struct stat old{};
  if (stat(path.c_str(), &old) == 0) {
    if (S_ISDIR(old.st_mode)) cannot_write(path, EISDIR);
    if (access(path.c_str(), W_OK) != 0) cannot_write(path, errno);
    if (!S_ISREG(old.st_mode)) return;
  }
  const std::string draft = draft_beside(path);
  const int error = put(draft, "wx", "\n");
  unlink(draft.c_str());
  if (error != 0) cannot_write(path, error);
}

void write_file(const std::string& path, const std::string& contents) {
  if (path == "-") {
    std::fputs(contents.c_str(), stdout);
    if (std::fflush(stdout) != 0) cannot_write("standard output", errno);
    return;
  }
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  // A pipe or a device must stay what it is.
  if (exists && !S_ISREG(old.st_mode)) {
    if (const int error = put(path, "w", contents)) cannot_write(path, error);
    return;
  }
  const std::string draft = draft_beside(path);
  int error = put(draft, "wx", contents);
  if (error == 0 && exists) chmod(draft.c_str(), old.st_mode);
  if (error == 0 && std::rename(draft.c_str(), resolve_path(path).c_str()) != 0) error = errno;
  if (error == 0) return;
  unlink(draft.c_str());
  cannot_write(path, error);
}

}  // namespace convoy::bench
