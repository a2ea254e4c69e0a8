#pragma once

#include <functional>
#include <thread>

namespace convoy {

// A thread that takes none of the program's signals. Throws a std::system_error if it is refused.
std::thread start_thread(const char* name, std::function<void()> work);

}  // namespace convoy
