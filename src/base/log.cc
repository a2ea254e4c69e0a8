#include "base/log.h"

#include <cstdio>
#include <mutex>
#include <set>

#include "base/error.h"
#include "base/immortal.h"

namespace convoy {
namespace {

int log_rank = -1;

struct Said {
  std::mutex mutex;
  std::set<std::string> messages;
};

}  // namespace

void set_log_rank(int rank) { log_rank = rank; }

void say(const std::string& message) {
  const std::string who = log_rank < 0 ? "" : text(" [rank ", log_rank, "]");
  // One write, so that the lines of several ranks do not interleave.
  std::fputs(text("convoy", who, ": ", message, "\n").c_str(), stderr);
}

void say_once(const std::string& message) {
  auto& said = immortal<Said>();
  const std::lock_guard lock(said.mutex);
  if (said.messages.insert(message).second) say(message);
}

}  // namespace convoy
