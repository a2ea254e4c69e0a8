#pragma once

#include <vector>

#include "tools/bench/measure/measure.h"
#include "tools/bench/measure/options.h"

namespace convoy::bench {

// Results for people to read, printed as they come. Silent on all ranks but one, and when a file
// goes to standard output.
class Table {
 public:
  Table(const Site& site, const Options& options);

  // Those of one case.
  void add(const std::vector<Result>& results);
  // Prints the geometric means of the sizes just added.
  void end_series();

 private:
  bool shown_;
  std::string kind_;
  std::vector<Result> series_;
};

// In the order in which they first appear.
std::vector<std::string> contenders_in(const std::vector<Result>& results);

}  // namespace convoy::bench
