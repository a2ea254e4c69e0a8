#include "mpi/diagnostics/argument_check.h"

#include "base/immortal.h"
#include "mpi/datatype/extensions.h"
#include "mpi/pmpi/errors.h"
#include "mpi/pmpi/mpi_bootstrap.h"

namespace convoy::mpi {

// What goes between two ranks, as one of them sees it.
struct Share {
  bool compared = false;
  uint64_t bytes = 0;
  Signature signature{};

  static Share of(const Block& block) {
    return {true, block.bytes(),
            block.count == 0 ? Signature{} : block.type->signature().times(block.count)};
  }
  bool matches(const Share& other) const {
    return !compared || !other.compared ||
           (bytes == other.bytes && signature.matches(other.signature));
  }
  std::string describe() const {
    return text(bytes, " bytes", signature.name[0] != '\0' ? " of " : "", signature.name.data());
  }
};

namespace {

using coll::Collective;

std::vector<Share> shares_of(const BufferBlocks& side) {
  std::vector<Share> shares;
  side.each_block([&](int, const Block& block) { shares.push_back(Share::of(block)); });
  return shares;
}

// A buffer has a block for each rank, or one for all that it has to do with.
Share share_for(const std::vector<Share>& shares, int peer, bool involved) {
  return shares.size() > 1 ? shares[peer] : involved && !shares.empty() ? shares[0] : Share{};
}

const char* name_of_op(int code) {
  constexpr std::array kNames = {"none",     "MPI_SUM",    "MPI_PROD",   "MPI_MIN",    "MPI_MAX",
                                 "MPI_LAND", "MPI_LOR",    "MPI_LXOR",   "MPI_BAND",   "MPI_BOR",
                                 "MPI_BXOR", "MPI_MINLOC", "MPI_MAXLOC", "CONVOY_AVG", "a user's"};
  return kNames.at(code);
}

int code_of_op(MPI_Op op) {
  constexpr int kAverage = static_cast<int>(gpu::Op::maxloc) + 1;
  const std::optional<gpu::Op> known = op_of(op);
  return Extensions::is_average(op) ? kAverage : known ? static_cast<int>(*known) : kAverage + 1;
}

}  // namespace

struct ArgumentCheck::Note {
  Function function;
  bool has_arguments;
  int root;
  int op;
  double factor;
  Share sends;
  Share expects;
};

ArgumentCheck::ArgumentCheck(const Site& site, const Membership& membership,
                             const Arguments* arguments, const Call* call)
    : comm_(site.comm), membership_(membership) {
  const int size = membership.size;
  notes_ = std::make_unique<std::vector<Note>>(
      2 * size, Note{narrow_form(site.function), call != nullptr, 0, 0, 1, {}, {}});
  if (call != nullptr) {
    const coll::CollectiveTraits& kind = traits(arguments->collective);
    std::vector<Share> inputs = shares_of(call->input);
    std::vector<Share> outputs = shares_of(call->output);
    // Where there is one vector, every rank's is held to every other's.
    const bool one_vector = kind.family == Collective::bcast ||
                            (kind.reduces && kind.family != Collective::reduce_scatter);
    if (one_vector) outputs = inputs = inputs.empty() ? outputs : inputs;
    if (arguments->slices != MPI_Datatype{}) inputs = outputs;
    for (int peer = 0; peer < size; ++peer) {
      Note& note = (*notes_)[peer];
      const bool involved = one_vector || !kind.rooted || peer == arguments->root;
      note.root = kind.rooted ? arguments->root : 0;
      note.op = kind.reduces ? code_of_op(arguments->op) : 0;
      note.factor = arguments->factor;
      note.sends = share_for(inputs, peer, involved);
      note.expects = share_for(outputs, peer, involved);
    }
  }
  constexpr int kBytes = sizeof(Note);
  check(real<shim::kIalltoall>(notes_->data(), kBytes, MPI_BYTE, notes_->data() + size, kBytes,
                               MPI_BYTE, comm_, &request_),
        "MPI_Ialltoall");
}

ArgumentCheck::~ArgumentCheck() {
  if (request_ != MPI_REQUEST_NULL) leave_allocated(std::move(notes_));
}

bool ArgumentCheck::is_over() { return is_complete(request_, "MPI_Test"); }

std::string ArgumentCheck::mismatch() const {
  const int rank = membership_.rank;
  const auto differ = [&](int peer, const char* what, const auto& own, const auto& theirs) {
    return text("CONVOY_CHECK: rank ", rank, what, own, ", but rank ", peer, what, theirs);
  };
  const auto transfer = [](int sender, const Share& sent, int receiver, const Share& expected) {
    return text("CONVOY_CHECK: rank ", sender, " gives ", sent.describe(), ", but rank ", receiver,
                " expects ", expected.describe());
  };
  for (int peer = 0; peer < membership_.size; ++peer) {
    const Note& own = (*notes_)[peer];
    const Note& theirs = (*notes_)[membership_.size + peer];
    if (own.function != theirs.function) {
      return differ(peer, " calls ", name_of(own.function), name_of(theirs.function));
    }
    if (!own.has_arguments || !theirs.has_arguments) continue;
    if (own.root != theirs.root) return differ(peer, " has the root ", own.root, theirs.root);
    if (own.op != theirs.op) {
      return differ(peer, " has the op ", name_of_op(own.op), name_of_op(theirs.op));
    }
    if (own.factor < theirs.factor || own.factor > theirs.factor) {
      return differ(peer, " has the scale ", own.factor, theirs.factor);
    }
    if (!own.sends.matches(theirs.expects)) return transfer(rank, own.sends, peer, theirs.expects);
    if (!theirs.sends.matches(own.expects)) return transfer(peer, theirs.sends, rank, own.expects);
  }
  return {};
}

void ArgumentCheck::finish(Waiter& waiter) {
  waiter.wait_until([&] { return is_over(); });
  const std::string own = mismatch();
  // A rank whose call is nonblocking would not join another exchange, but then all have seen that.
  for (int peer = 0; peer < membership_.size; ++peer) {
    if ((*notes_)[membership_.size + peer].function != (*notes_)[peer].function) {
      throw MpiError(MPI_ERR_ARG, own);
    }
  }
  // All say the same, since the first to raise its error may end the job.
  const std::string first = MpiBootstrap(comm_, waiter).first_error_text(own);
  if (!first.empty()) throw MpiError(MPI_ERR_ARG, first);
}

}  // namespace convoy::mpi
