#pragma once

#include <locale>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

namespace convoy {

// Joins anything that can be printed.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  // The program's own locale must not put commas into numbers.
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return out.str();
}

// A failure that ends the call. The MPI layer turns it into an MPI error.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A message was longer than its receive.
class Truncated : public Error {
  using Error::Error;
};

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw Error(text(parts...));
}

// A resource that may be refused without harm, because another route exists.
template <class Pointer>
struct Attempt {
  Pointer value{};
  std::string refusal;  // why the value is null

  static Attempt refused(std::string why) { return {Pointer{}, std::move(why)}; }
};

}  // namespace convoy
