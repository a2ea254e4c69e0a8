#pragma once

#include "shim/functions.h"

namespace convoy::shim {

// In every MPI, and not in the shim.
constexpr const char* kLandmark = "PMPI_Comm_rank";

struct Targets {
  Entry mpi[kFunctions];   // where each MPI_ function leads
  Entry pmpi[kFunctions];  // and each PMPI_ function
  Api api;
  AfterCall after_call;
  CallCount* calls;  // at first `own_calls`, which the core may move
  CallCount own_calls;
};

// All null until the first MPI call.
extern Targets targets;

// Finds the MPI, loads its core, and returns what `target` then holds.
Entry bind(const Entry& target);

// Likewise, for a function of convoy.h that cannot do without the core.
const Api& bind_api(const char* name);

}  // namespace convoy::shim
