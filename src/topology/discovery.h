#pragma once

#include "topology/machine.h"

namespace convoy::topology {

// Why hwloc cannot be used, or nothing.
std::string hwloc_trouble();

// Reads what `lstopo file.xml` writes. Throws an Error that names the file.
Machine read_machine(const std::string& path);

// The file of CONVOY_TOPOLOGY, or else what hwloc and a running GPU driver show. What they cannot
// tell stays unknown. It starts no driver.
Machine own_machine();

}  // namespace convoy::topology
