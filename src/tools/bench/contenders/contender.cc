#include "tools/bench/contenders/contender.h"

#include "tools/bench/contenders/through_ccl.h"
#include "tools/bench/contenders/through_mpi.h"

namespace convoy::bench {

std::vector<Peer>& peers() {
  static std::vector<Peer> all = {{"mpi", [](Memory) { return true; }, enter_mpi},
                                  {"copy", on_gpu, enter_copy},
                                  {"ccl", on_gpu, enter_ccl}};
  return all;
}

}  // namespace convoy::bench
