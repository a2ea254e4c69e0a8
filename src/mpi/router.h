#pragma once

#include "engine/outcome.h"
#include "mpi/call.h"

namespace convoy::mpi {

// The MPI's own function, with every argument bound but the two buffers.
class RealCall {
 public:
  template <class Function>
  RealCall(const Function& function)  // NOLINT(google-explicit-constructor)
      : function_(&function), call_([](const void* bound, const void* send, void* receive) {
          return (*static_cast<const Function*>(bound))(send, receive);
        }) {}

  int operator()(const void* send, const void* receive) const {
    return call_(function_, send, displace(receive, 0));
  }

 private:
  const void* function_;
  int (*call_)(const void*, const void*, void*);
};

// Passes, stages or runs a blocking collective, and returns its MPI error code.
int route(const Arguments& arguments, RealCall real_call);

}  // namespace convoy::mpi
