#pragma once

#include <memory>

namespace convoy {

// The process's one T. It is never destroyed: programs call MPI_Finalize from exit handlers, which
// may run after this library's static destructors.
template <class T>
T& immortal() {
  static T* const instance = new T;
  return *instance;
}

// For what MPI, a network, a GPU or a peer may yet use. Only the end of the process frees it.
template <class T>
void leave_allocated(std::unique_ptr<T> thing) {
  static_cast<void>(thing.release());  // NOLINT(bugprone-unused-return-value)
}

}  // namespace convoy
