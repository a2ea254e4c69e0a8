// Each collective's signature, restated as Arguments.
#include "mpi/collectives.h"

#include "mpi/real.h"
#include "mpi/router.h"
#include "mpi/shortcut.h"

namespace convoy::mpi {
namespace {

using coll::Collective;
using shim::Function;

using shortcut::is_small;
using shortcut::needs_no_question;

BufferArguments varied(const void* address, const int* counts, const int* displacements,
                       MPI_Datatype type) {
  return {address, 0, type, counts, displacements};
}

int bcast(void* buffer, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  const auto call = [=](const void*, void* b) {
    return real<shim::kBcast>(b, count, type, root, comm);
  };
  if (is_small(MPI_IN_PLACE, buffer, count, type)) return call(nullptr, buffer);
  return route({Collective::bcast, {}, {buffer, count, type}, {}, root, comm}, call);
}

int reduce(const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op, int root,
           MPI_Comm comm) {
  const auto call = [=](const void* s, void* r) {
    return real<shim::kReduce>(s, r, count, type, op, root, comm);
  };
  if (is_small(send, receive, count, type)) return call(send, receive);
  return route({Collective::reduce, {send, count, type}, {receive, count, type}, op, root, comm},
               call);
}

// Allreduce, Reduce_scatter_block, Scan and Exscan
template <Function function, Collective collective>
int reduction(const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op,
              MPI_Comm comm) {
  const auto call = [=](const void* s, void* r) {
    return real<function>(s, r, count, type, op, comm);
  };
  if (collective == Collective::reduce_scatter_block ? is_small(send, receive, count, type, comm)
                                                     : is_small(send, receive, count, type)) {
    return call(send, receive);
  }
  return route({collective, {send, count, type}, {receive, count, type}, op, 0, comm}, call);
}

int reduce_scatter(const void* send, void* receive, const int* counts, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm) {
  const auto call = [=](const void* s, void* r) {
    return real<shim::kReduce_scatter>(s, r, counts, type, op, comm);
  };
  if (is_small(send, receive, counts, type, comm)) return call(send, receive);
  return route({Collective::reduce_scatter,
                {send},
                varied(receive, counts, nullptr, type),
                op,
                0,
                comm,
                counts == nullptr},
               call);
}

// Gather and Scatter
template <Function function, Collective collective>
int rooted(const void* send, int send_count, MPI_Datatype send_type, void* receive, int count,
           MPI_Datatype type, int root, MPI_Comm comm) {
  const auto call = [=](const void* s, void* r) {
    return real<function>(s, send_count, send_type, r, count, type, root, comm);
  };
  const bool sends = shortcut::is_root(root, comm) == (collective == Collective::scatter);
  if (is_small(send, receive, sends ? send_count : count, sends ? send_type : type, comm)) {
    return call(send, receive);
  }
  return route({collective, {send, send_count, send_type}, {receive, count, type}, {}, root, comm},
               call);
}

// Allgather and Alltoall
template <Function function, Collective collective>
int symmetric(const void* send, int send_count, MPI_Datatype send_type, void* receive, int count,
              MPI_Datatype type, MPI_Comm comm) {
  const auto call = [=](const void* s, void* r) {
    return real<function>(s, send_count, send_type, r, count, type, comm);
  };
  if (is_small(send, receive, count, type, comm)) return call(send, receive);
  return route({collective, {send, send_count, send_type}, {receive, count, type}, {}, 0, comm},
               call);
}

int gatherv(const void* send, int send_count, MPI_Datatype send_type, void* receive,
            const int* counts, const int* places, MPI_Datatype type, int root, MPI_Comm comm) {
  const auto call = [=](const void* s, void* r) {
    return real<shim::kGatherv>(s, send_count, send_type, r, counts, places, type, root, comm);
  };
  if (needs_no_question(send, receive, comm)) return call(send, receive);
  return route({Collective::gatherv,
                {send, send_count, send_type},
                varied(receive, counts, places, type),
                {},
                root,
                comm,
                !counts || !places},
               call);
}

int scatterv(const void* send, const int* counts, const int* places, MPI_Datatype send_type,
             void* receive, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  const auto call = [=](const void* s, void* r) {
    return real<shim::kScatterv>(s, counts, places, send_type, r, count, type, root, comm);
  };
  if (needs_no_question(send, receive, comm)) return call(send, receive);
  return route({Collective::scatterv,
                varied(send, counts, places, send_type),
                {receive, count, type},
                {},
                root,
                comm,
                !counts || !places},
               call);
}

int allgatherv(const void* send, int send_count, MPI_Datatype send_type, void* receive,
               const int* counts, const int* places, MPI_Datatype type, MPI_Comm comm) {
  const auto call = [=](const void* s, void* r) {
    return real<shim::kAllgatherv>(s, send_count, send_type, r, counts, places, type, comm);
  };
  if (is_small(send, receive, counts, type, comm)) return call(send, receive);
  return route({Collective::allgatherv,
                {send, send_count, send_type},
                varied(receive, counts, places, type),
                {},
                0,
                comm,
                !counts || !places},
               call);
}

int alltoallv(const void* send, const int* send_counts, const int* send_places,
              MPI_Datatype send_type, void* receive, const int* counts, const int* places,
              MPI_Datatype type, MPI_Comm comm) {
  const auto call = [=](const void* s, void* r) {
    return real<shim::kAlltoallv>(s, send_counts, send_places, send_type, r, counts, places, type,
                                  comm);
  };
  if (needs_no_question(send, receive, comm)) return call(send, receive);
  const bool missing =
      !counts || !places || (send != MPI_IN_PLACE && (!send_counts || !send_places));
  return route({Collective::alltoallv,
                varied(send, send_counts, send_places, send_type),
                varied(receive, counts, places, type),
                {},
                0,
                comm,
                missing},
               call);
}

int alltoallw(const void* send, const int* send_counts, const int* send_places,
              const MPI_Datatype* send_types, void* receive, const int* counts, const int* places,
              const MPI_Datatype* types, MPI_Comm comm) {
  const auto call = [=](const void* s, void* r) {
    return real<shim::kAlltoallw>(s, send_counts, send_places, send_types, r, counts, places, types,
                                  comm);
  };
  if (needs_no_question(send, receive, comm)) return call(send, receive);
  const bool missing = !counts || !places || !types ||
                       (send != MPI_IN_PLACE && (!send_counts || !send_places || !send_types));
  return route({Collective::alltoallw,
                {send, 0, {}, send_counts, send_places, send_types},
                {receive, 0, {}, counts, places, types},
                {},
                0,
                comm,
                missing},
               call);
}

}  // namespace

void serve_collectives(shim::Connection& c) {
  using namespace shim;  // NOLINT(google-build-using-namespace)
  // The casts have the compiler compare each signature with mpi.h.
#define CONVOY_SERVE(name, ...) \
  c.served[k##name] = reinterpret_cast<Entry>(static_cast<decltype(&PMPI_##name)>(__VA_ARGS__))
  CONVOY_SERVE(Bcast, bcast);
  CONVOY_SERVE(Reduce, reduce);
  CONVOY_SERVE(Allreduce, reduction<kAllreduce, Collective::allreduce>);
  CONVOY_SERVE(Reduce_scatter, reduce_scatter);
  CONVOY_SERVE(Reduce_scatter_block,
               reduction<kReduce_scatter_block, Collective::reduce_scatter_block>);
  CONVOY_SERVE(Scan, reduction<kScan, Collective::scan>);
  CONVOY_SERVE(Exscan, reduction<kExscan, Collective::exscan>);
  CONVOY_SERVE(Gather, rooted<kGather, Collective::gather>);
  CONVOY_SERVE(Gatherv, gatherv);
  CONVOY_SERVE(Scatter, rooted<kScatter, Collective::scatter>);
  CONVOY_SERVE(Scatterv, scatterv);
  CONVOY_SERVE(Allgather, symmetric<kAllgather, Collective::allgather>);
  CONVOY_SERVE(Allgatherv, allgatherv);
  CONVOY_SERVE(Alltoall, symmetric<kAlltoall, Collective::alltoall>);
  CONVOY_SERVE(Alltoallv, alltoallv);
  CONVOY_SERVE(Alltoallw, alltoallw);
#undef CONVOY_SERVE
}

}  // namespace convoy::mpi
