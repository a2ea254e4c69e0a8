#pragma once

#include <unistd.h>

#include <cstdio>
#include <string>

#include "base/words.h"
#include "tools/bench/setup/case.h"
#include "tools/bench/setup/team.h"

namespace convoy::bench {

// Says on standard error what is being measured: on a terminal in one line that goes away again,
// and elsewhere only if asked to.
class Progress {
 public:
  Progress(const Team& team, bool asked, size_t cases)
      : terminal_(team.prints() && isatty(STDERR_FILENO) != 0),
        shown_(terminal_ || (team.prints() && asked)),
        cases_(cases) {}

  void begin(const Case& what) {
    ++begun_;
    if (!shown_) return;
    std::fprintf(stderr, "[%zu/%zu] %s, %s, %s%s", begun_, cases_, name(what).c_str(),
                 describe_size(what).c_str(), describe_kind(what).c_str(), terminal_ ? "" : "\n");
  }

  void end() const {
    if (terminal_) std::fputs("\r\033[K", stderr);
  }

 private:
  bool terminal_;
  bool shown_;
  size_t cases_;
  size_t begun_ = 0;
};

}  // namespace convoy::bench
