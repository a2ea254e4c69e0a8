#pragma once

#include <string>

namespace convoy::bench {

// Throws an Error unless write_file() can be expected to work. Changes nothing.
void check_writable(const std::string& path);

// Replaces a file in one step, so that a failure leaves the old one. "-" is standard output.
void write_file(const std::string& path, const std::string& contents);

// The same for two paths that lead to one file.
std::string resolve_path(const std::string& path);

}  // namespace convoy::bench
