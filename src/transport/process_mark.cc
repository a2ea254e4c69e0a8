#include "transport/process_mark.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

namespace convoy::transport {

void ProcessMark::enter() {
  struct stat own_namespace{};
  if (stat("/proc/self/ns/pid", &own_namespace) != 0) return;
  pid_namespace_ = own_namespace.st_ino;
  pid_ = getpid();
}

bool ProcessMark::has_died(const ProcessMark& own) const {
  const int pid = pid_;
  return pid != 0 && pid_namespace_ == own.pid_namespace_ && kill(pid, 0) != 0 && errno == ESRCH &&
         pid_ != 0;
}

}  // namespace convoy::transport
