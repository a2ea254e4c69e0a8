// A file of selection rules. docs/settings.md gives its format.
#pragma once

#include <string>

#include "coll/selection.h"

namespace convoy::coll {

// Puts the file's rules before the others. Throws an Error that names the file and the line.
void read_tuning_file(const std::string& path, Selection& selection);

}  // namespace convoy::coll
