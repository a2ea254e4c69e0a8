#pragma once

namespace convoy {

// The process's one T. It is never destroyed: programs call MPI_Finalize from exit handlers, which
// may run after this library's static destructors.
template <class T>
T& immortal() {
  static T* const instance = new T;
  return *instance;
}

}  // namespace convoy
