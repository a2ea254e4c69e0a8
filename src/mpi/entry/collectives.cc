// Each collective's signature, restated as Arguments, once for all its forms and widths.
#include "mpi/entry/serve.h"
#include "mpi/route/host_fast_path.h"
#include "mpi/route/router.h"

namespace convoy::mpi {
namespace {

using coll::Collective;
using Buffer = const BufferArguments&;

void* writable(Buffer buffer) { return displace(buffer.address, 0); }

template <class Count, class Place>
BufferArguments varied(const void* address, const Count* counts, const Place* places,
                       MPI_Datatype type) {
  return {address, 0, type, Integers(counts), Integers(places), nullptr, !counts || !places};
}

template <class Count, class Place>
BufferArguments typed(const void* address, const Count* counts, const Place* places,
                      const MPI_Datatype* types) {
  return {address, 0, {}, Integers(counts), Integers(places), types, !counts || !places || !types};
}

MPI_Request* request_in() { return nullptr; }
MPI_Request* request_in(MPI_Request* request) { return request; }
MPI_Request* request_in(MPI_Info /*info*/, MPI_Request* request) { return request; }

// `Tail` is the arguments that follow the communicator. A function is named by its oldest form.
template <bool wide, class... Tail>
class Signatures {
 public:
  static void serve_all() {
    using namespace shim;  // NOLINT(google-build-using-namespace)
    using C = Collective;
    serve<own(kBcast)>(bcast);
    serve<own(kReduce)>(reduce);
    serve<own(kAllreduce)>(reduction<kAllreduce, C::allreduce>);
    serve<own(kReduce_scatter)>(reduce_scatter);
    serve<own(kReduce_scatter_block)>(reduction<kReduce_scatter_block, C::reduce_scatter_block>);
    serve<own(kScan)>(reduction<kScan, C::scan>);
    serve<own(kExscan)>(reduction<kExscan, C::exscan>);
    serve<own(kGather)>(rooted<kGather, C::gather>);
    serve<own(kGatherv)>(gatherv);
    serve<own(kScatter)>(rooted<kScatter, C::scatter>);
    serve<own(kScatterv)>(scatterv);
    serve<own(kAllgather)>(symmetric<kAllgather, C::allgather>);
    serve<own(kAllgatherv)>(allgatherv<kAllgatherv>);
    serve<own(kAlltoall)>(symmetric<kAlltoall, C::alltoall>);
    serve<own(kAlltoallv)>(alltoallv<kAlltoallv>);
    serve<own(kAlltoallw)>(alltoallw<kAlltoallw, Place>);
    serve<own(kNeighbor_allgather)>(symmetric<kNeighbor_allgather, C::allgather>);
    serve<own(kNeighbor_allgatherv)>(allgatherv<kNeighbor_allgatherv>);
    serve<own(kNeighbor_alltoall)>(symmetric<kNeighbor_alltoall, C::alltoall>);
    serve<own(kNeighbor_alltoallv)>(alltoallv<kNeighbor_alltoallv>);
    serve<own(kNeighbor_alltoallw)>(alltoallw<kNeighbor_alltoallw, MPI_Aint>);
  }

 private:
  using Count = std::conditional_t<wide, MPI_Count, int>;
  using Place = std::conditional_t<wide, MPI_Aint, int>;

  static constexpr Form kForm = static_cast<Form>(sizeof...(Tail));

  static constexpr Function own(Function oldest) {
    return static_cast<Function>(oldest + 2 * sizeof...(Tail) + (wide ? 1 : 0));
  }
  static constexpr bool among_neighbours(Function oldest) {
    return oldest >= shim::kNeighbor_allgather;
  }

  // Calls call(send, receive, op) through the router, or at once if the fast path `passes`.
  template <Function oldest, class RealFunction>
  __attribute__((always_inline)) static int finish(bool passes, Collective collective, Buffer send,
                                                   Buffer receive, MPI_Op op, int root,
                                                   MPI_Comm comm, const RealFunction& call,
                                                   Tail... tail) {
    if (__builtin_expect(passes, true)) return call(send, receive, op);
    // A copy of the call, or its arguments would have to be in memory for the fast path too.
    return route({own(oldest), comm, kForm, request_in(tail...)},
                 {collective, send, receive, op, root, among_neighbours(oldest)},
                 RealFunction(call));
  }

  static int bcast(void* buffer, Count count, MPI_Datatype type, int root, MPI_Comm comm,
                   Tail... tail) {
    const auto call = [=](Buffer, Buffer b, MPI_Op) {
      return real<own(shim::kBcast)>(writable(b), count, b.type, root, comm, tail...);
    };
    const bool passes = HostFastPath(kForm, comm, {MPI_IN_PLACE, {}}, {buffer, type})
                            .is_small(count, Datatype::cached(type));
    return finish<shim::kBcast>(passes, Collective::bcast, {}, {buffer, count, type}, {}, root,
                                comm, call, tail...);
  }

  static int reduce(const void* send, void* receive, Count count, MPI_Datatype type, MPI_Op op,
                    int root, MPI_Comm comm, Tail... tail) {
    const auto call = [=](Buffer s, Buffer r, MPI_Op how) {
      return real<own(shim::kReduce)>(s.address, writable(r), count, r.type, how, root, comm,
                                      tail...);
    };
    const Datatype* known = Datatype::cached(type);
    const bool passes = HostFastPath(kForm, comm, send, receive, known, op).is_small(count, known);
    return finish<shim::kReduce>(passes, Collective::reduce, {send, count, type},
                                 {receive, count, type}, op, root, comm, call, tail...);
  }

  // Allreduce, Reduce_scatter_block, Scan and Exscan
  template <Function oldest, Collective collective>
  static int reduction(const void* send, void* receive, Count count, MPI_Datatype type, MPI_Op op,
                       MPI_Comm comm, Tail... tail) {
    const auto call = [=](Buffer s, Buffer r, MPI_Op how) {
      return real<own(oldest)>(s.address, writable(r), count, r.type, how, comm, tail...);
    };
    const Datatype* known = Datatype::cached(type);
    const HostFastPath fast_path(kForm, comm, send, receive, known, op);
    const bool passes = collective == Collective::reduce_scatter_block
                            ? fast_path.blocks_are_small(count, known)
                            : fast_path.is_small(count, known);
    return finish<oldest>(passes, collective, {send, count, type}, {receive, count, type}, op, 0,
                          comm, call, tail...);
  }

  static int reduce_scatter(const void* send, void* receive, const Count* counts, MPI_Datatype type,
                            MPI_Op op, MPI_Comm comm, Tail... tail) {
    const auto call = [=](Buffer s, Buffer r, MPI_Op how) {
      return real<own(shim::kReduce_scatter)>(s.address, writable(r), counts, r.type, how, comm,
                                              tail...);
    };
    const Datatype* known = Datatype::cached(type);
    const bool passes =
        HostFastPath(kForm, comm, send, receive, known, op).blocks_are_small(counts, known);
    return finish<shim::kReduce_scatter>(passes, Collective::reduce_scatter, {send},
                                         {receive, 0, type, Integers(counts), {}, nullptr, !counts},
                                         op, 0, comm, call, tail...);
  }

  // Gather and Scatter
  template <Function oldest, Collective collective>
  static int rooted(const void* send, Count send_count, MPI_Datatype send_type, void* receive,
                    Count count, MPI_Datatype type, int root, MPI_Comm comm, Tail... tail) {
    const auto call = [=](Buffer s, Buffer r, MPI_Op) {
      return real<own(oldest)>(s.address, send_count, s.type, writable(r), count, r.type, root,
                               comm, tail...);
    };
    const HostFastPath fast_path(kForm, comm, {send, send_type}, {receive, type});
    const bool sends = fast_path.is_root(root) == (collective == Collective::scatter);
    const bool passes = fast_path.blocks_are_small(sends ? send_count : count,
                                                   Datatype::cached(sends ? send_type : type));
    return finish<oldest>(passes, collective, {send, send_count, send_type}, {receive, count, type},
                          {}, root, comm, call, tail...);
  }

  // Allgather and Alltoall
  template <Function oldest, Collective collective>
  static int symmetric(const void* send, Count send_count, MPI_Datatype send_type, void* receive,
                       Count count, MPI_Datatype type, MPI_Comm comm, Tail... tail) {
    const auto call = [=](Buffer s, Buffer r, MPI_Op) {
      return real<own(oldest)>(s.address, send_count, s.type, writable(r), count, r.type, comm,
                               tail...);
    };
    const HostFastPath fast_path(kForm, comm, {send, send_type}, {receive, type});
    const bool passes = among_neighbours(oldest)
                            ? fast_path.needs_no_edges()
                            : fast_path.blocks_are_small(count, Datatype::cached(type));
    return finish<oldest>(passes, collective, {send, send_count, send_type}, {receive, count, type},
                          {}, 0, comm, call, tail...);
  }

  static int gatherv(const void* send, Count send_count, MPI_Datatype send_type, void* receive,
                     const Count* counts, const Place* places, MPI_Datatype type, int root,
                     MPI_Comm comm, Tail... tail) {
    const auto call = [=](Buffer s, Buffer r, MPI_Op) {
      return real<own(shim::kGatherv)>(s.address, send_count, s.type, writable(r), counts, places,
                                       r.type, root, comm, tail...);
    };
    const bool passes =
        HostFastPath(kForm, comm, {send, send_type}, {receive, type}).needs_no_question();
    return finish<shim::kGatherv>(passes, Collective::gatherv, {send, send_count, send_type},
                                  varied(receive, counts, places, type), {}, root, comm, call,
                                  tail...);
  }

  static int scatterv(const void* send, const Count* counts, const Place* places,
                      MPI_Datatype send_type, void* receive, Count count, MPI_Datatype type,
                      int root, MPI_Comm comm, Tail... tail) {
    const auto call = [=](Buffer s, Buffer r, MPI_Op) {
      return real<own(shim::kScatterv)>(s.address, counts, places, s.type, writable(r), count,
                                        r.type, root, comm, tail...);
    };
    const bool passes =
        HostFastPath(kForm, comm, {send, send_type}, {receive, type}).needs_no_question();
    return finish<shim::kScatterv>(passes, Collective::scatterv,
                                   varied(send, counts, places, send_type), {receive, count, type},
                                   {}, root, comm, call, tail...);
  }

  template <Function oldest>
  static int allgatherv(const void* send, Count send_count, MPI_Datatype send_type, void* receive,
                        const Count* counts, const Place* places, MPI_Datatype type, MPI_Comm comm,
                        Tail... tail) {
    const auto call = [=](Buffer s, Buffer r, MPI_Op) {
      return real<own(oldest)>(s.address, send_count, s.type, writable(r), counts, places, r.type,
                               comm, tail...);
    };
    const HostFastPath fast_path(kForm, comm, {send, send_type}, {receive, type});
    const bool passes = among_neighbours(oldest)
                            ? fast_path.needs_no_edges()
                            : fast_path.blocks_are_small(counts, Datatype::cached(type));
    return finish<oldest>(passes, Collective::allgatherv, {send, send_count, send_type},
                          varied(receive, counts, places, type), {}, 0, comm, call, tail...);
  }

  template <Function oldest>
  static int alltoallv(const void* send, const Count* send_counts, const Place* send_places,
                       MPI_Datatype send_type, void* receive, const Count* counts,
                       const Place* places, MPI_Datatype type, MPI_Comm comm, Tail... tail) {
    const auto call = [=](Buffer s, Buffer r, MPI_Op) {
      return real<own(oldest)>(s.address, send_counts, send_places, s.type, writable(r), counts,
                               places, r.type, comm, tail...);
    };
    const HostFastPath fast_path(kForm, comm, {send, send_type}, {receive, type});
    const bool passes =
        among_neighbours(oldest) ? fast_path.needs_no_edges() : fast_path.needs_no_question();
    return finish<oldest>(passes, Collective::alltoallv,
                          varied(send, send_counts, send_places, send_type),
                          varied(receive, counts, places, type), {}, 0, comm, call, tail...);
  }

  template <Function oldest, class Offset>
  static int alltoallw(const void* send, const Count* send_counts, const Offset* send_places,
                       const MPI_Datatype* send_types, void* receive, const Count* counts,
                       const Offset* places, const MPI_Datatype* types, MPI_Comm comm,
                       Tail... tail) {
    const auto call = [=](Buffer s, Buffer r, MPI_Op) {
      return real<own(oldest)>(s.address, send_counts, send_places, s.types, writable(r), counts,
                               places, r.types, comm, tail...);
    };
    const HostFastPath fast_path(kForm, comm);
    const bool passes =
        among_neighbours(oldest) ? fast_path.needs_no_edges() : fast_path.needs_no_question();
    return finish<oldest>(passes, Collective::alltoallw,
                          typed(send, send_counts, send_places, send_types),
                          typed(receive, counts, places, types), {}, 0, comm, call, tail...);
  }
};

int barrier(MPI_Comm comm) {
  const auto call = [=] { return real<shim::kBarrier>(comm); };
  return HostFastPath::passes_barrier(comm) ? call() : route_barrier({shim::kBarrier, comm}, call);
}

template <Function function, class... Tail>
int barrier_request(MPI_Comm comm, Tail... tail) {
  const auto call = [=] { return real<function>(comm, tail...); };
  return Communicator::any_queues_all()
             ? route_barrier(
                   {function, comm, static_cast<Form>(sizeof...(Tail)), request_in(tail...)}, call)
             : call();
}

template <class... Tail>
void serve_form() {
  Signatures<false, Tail...>::serve_all();
  Signatures<true, Tail...>::serve_all();
}

}  // namespace

void serve_collectives() {
  serve_form<>();
  serve_form<MPI_Request*>();
  serve_form<MPI_Info, MPI_Request*>();
  serve<shim::kBarrier>(barrier);
  serve<shim::kIbarrier>(barrier_request<shim::kIbarrier, MPI_Request*>);
  serve<shim::kBarrier_init>(barrier_request<shim::kBarrier_init, MPI_Info, MPI_Request*>);
}

}  // namespace convoy::mpi
