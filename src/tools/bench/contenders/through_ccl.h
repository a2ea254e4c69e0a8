#pragma once

#include "tools/bench/contenders/contender.h"

namespace convoy::bench {

// NCCL or RCCL, whichever suits the GPU, called directly.
std::string enter_ccl(const Site& site, Memory memory, Contenders& contenders);

}  // namespace convoy::bench
