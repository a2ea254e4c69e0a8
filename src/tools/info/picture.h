#pragma once

#include <ostream>

#include "topology/machine.h"

namespace convoy::info {

// The GPUs with their places and cards, and the matrix of their links.
void print_machine(const topology::Machine& machine, std::ostream& out);

// In Graphviz's language.
void draw_machine(const topology::Machine& machine, std::ostream& out);

}  // namespace convoy::info
