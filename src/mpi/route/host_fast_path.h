#pragma once

#include "gpu/discovery/runtimes.h"
#include "mpi/comm/communicator.h"
#include "mpi/datatype/extensions.h"
#include "mpi/diagnostics/last_route.h"

namespace convoy::mpi {

// Recognises, in a few nanoseconds and before anything is decoded, most of the calls that the
// router would pass to MPI without a word to other ranks. Saying no is always safe. It looks only
// at what is cached, so garbage in an argument that MPI ignores does no harm.
class HostFastPath {
 public:
  // From MPI_Init to MPI_Finalize, unless calls are recorded or checked.
  static void open();
  static void close();

  struct Buffer {
    const void* address;
    MPI_Datatype type;
  };

  // For a call that only moves data.
  __attribute__((always_inline)) HostFastPath(Form form, MPI_Comm comm, Buffer send, Buffer receive)
      : form_(form) {
    const auto plainly = [](Buffer buffer) {
      return buffer.address == MPI_IN_PLACE || is_plainly_on_host(buffer.address, buffer.type);
    };
    if (gate_.open && (!gpu::any_runtime() || (plainly(send) && plainly(receive)) ||
                       Communicator::has_only_host_memory(comm))) {
      state_ = Communicator::cached(comm);
    }
  }

  // For a reduction. It says no to everything if MPI could not do that as it stands.
  __attribute__((always_inline)) HostFastPath(Form form, MPI_Comm comm, const void* send,
                                              const void* receive, const Datatype* type, MPI_Op op)
      : form_(form) {
    const auto plainly = [=](const void* buffer) {
      return buffer == MPI_IN_PLACE || is_plainly_on_host(buffer, type);
    };
    if (gate_.open && type != nullptr && !Extensions::is_average(op) &&
        (type->is_ordinary() || is_sound(*type, op)) &&
        (!gpu::any_runtime() || (plainly(send) && plainly(receive)) ||
         Communicator::has_only_host_memory(comm))) {
      state_ = Communicator::cached(comm);
    }
  }

  // For a call with a type for each block, which would take too long to look at.
  __attribute__((always_inline)) HostFastPath(Form form, MPI_Comm comm)
      : form_(form),
        state_(gate_.open && (!gpu::any_runtime() || Communicator::has_only_host_memory(comm))
                   ? Communicator::cached(comm)
                   : nullptr) {}

  bool is_root(int root) const { return state_ != nullptr && state_->membership().rank == root; }

  // For a collective of shared size, whose whole message is `count` elements.
  __attribute__((always_inline)) bool is_small(uint64_t count, const Datatype* type) const {
    uint64_t bytes = 0;
    return state_ != nullptr && type != nullptr &&
           !__builtin_mul_overflow(count, type->size(), &bytes) && bytes < gate_.threshold &&
           state_->take_turn_alone(form_, false) && passes(Reason::small);
  }

  // Likewise, with a block of `count` elements for each rank.
  __attribute__((always_inline)) bool blocks_are_small(uint64_t count, const Datatype* type) const {
    return state_ != nullptr && count < gate_.threshold &&
           is_small(count * state_->membership().size, type);
  }

  // Likewise, with a count for each rank.
  template <class Count>
  bool blocks_are_small(const Count* counts, const Datatype* type) const {
    if (state_ == nullptr || counts == nullptr || state_->membership().inter) return false;
    uint64_t total = 0;
    for (int rank = 0; rank < state_->membership().size; ++rank) total += counts[rank];
    return is_small(total, type);
  }

  // For a collective that is eligible at any size. A yes counts as the call's turn to ask.
  __attribute__((always_inline)) bool needs_no_question() const {
    return state_ != nullptr && !gate_.host_engine && state_->take_turn_alone(form_, true) &&
           passes(Reason::host_memory);
  }

  static bool passes_barrier(MPI_Comm comm) {
    Communicator* state = Communicator::cached(comm);
    return gate_.open && state != nullptr && state->take_turn_alone(Form::blocking, false);
  }

  // Likewise, for a neighbour collective.
  bool needs_no_edges() const {
    return state_ != nullptr && !state_->edge_tags(form_) && state_->take_turn_alone(form_, true) &&
           passes(Reason::host_memory);
  }

 private:
  struct Gate {
    bool open;
    bool host_engine;
    uint64_t threshold;
  };

  static bool is_sound(const Datatype& type, MPI_Op op);

  static bool passes(Reason reason) {
    LastRoute::set({engine::Route::pass, reason});
    return true;
  }

  static Gate gate_;

  Form form_;
  Communicator* state_ = nullptr;
};

}  // namespace convoy::mpi
