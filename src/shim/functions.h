// The MPI functions that Convoy intercepts, and how the shim and a core meet.
#pragma once

#include <cstdint>

// Each list calls X(enumerator, symbol, count, extra, signature) for a function of count + extra
// arguments. The signature has a letter for each:
//   n  a count, which the _c form widens     t  a datatype           e  a peer's rank
//   z  a size, as wide in both forms         r  the root             a  an op
//   p  a pointer to a count                  c  the communicator     o  the new communicator
//   w  the window                            f  the file             u  the status
//   q  the request                           Q  a persistent one     i  the info
//   g  the flag                              m  the matched message  .  anything else
//   s, d, x  data that is sent, received, or both
//   b  another buffer; B if the call is collective
//   N  a pointer to a count that the call only writes
//   S, R  an array of counts or displacements, for sending to or receiving from each rank
//   O, I  likewise, for each neighbour;  L  for each rank of the caller's own group
// clang-format off
#define CONVOY_PLAIN(X, name, count, signature) X(k##name, MPI_##name, count, 0, signature)
#define CONVOY_EXTENSION(X, name, count, extra, signature) \
  X(kX##name, MPIX_##name, count, extra, signature)
#define CONVOY_BOTH_WIDTHS(X, name, count, extra, signature) \
  X(k##name, MPI_##name, count, extra, signature) X(k##name##_c, MPI_##name##_c, count, extra, signature)
#define CONVOY_WIDE(X, name, count, signature) CONVOY_BOTH_WIDTHS(X, name, count, 0, signature)
// The core counts on this order.
#define CONVOY_PERSISTENT(X, name, count, signature) \
  CONVOY_BOTH_WIDTHS(X, name##_init, count, 2, signature ".Q") \
  CONVOY_EXTENSION(X, name##_init, count, 2, signature ".Q")
#define CONVOY_FORMS(X, name, nonblocking, count, signature) \
  CONVOY_BOTH_WIDTHS(X, name, count, 0, signature) \
  CONVOY_BOTH_WIDTHS(X, nonblocking, count, 1, signature "q") \
  CONVOY_PERSISTENT(X, name, count, signature)

#define CONVOY_COLLECTIVES(X) \
  CONVOY_FORMS(X, Bcast, Ibcast, 5, "bntrc") \
  CONVOY_FORMS(X, Reduce, Ireduce, 7, "bbntarc") \
  CONVOY_FORMS(X, Allreduce, Iallreduce, 6, "bbntac") \
  CONVOY_FORMS(X, Reduce_scatter, Ireduce_scatter, 6, "bbLtac") \
  CONVOY_FORMS(X, Reduce_scatter_block, Ireduce_scatter_block, 6, "bbntac") \
  CONVOY_FORMS(X, Scan, Iscan, 6, "bbntac") \
  CONVOY_FORMS(X, Exscan, Iexscan, 6, "bbntac") \
  CONVOY_FORMS(X, Gather, Igather, 8, "bntbntrc") \
  CONVOY_FORMS(X, Gatherv, Igatherv, 9, "bntbRRtrc") \
  CONVOY_FORMS(X, Scatter, Iscatter, 8, "bntbntrc") \
  CONVOY_FORMS(X, Scatterv, Iscatterv, 9, "bSStbntrc") \
  CONVOY_FORMS(X, Allgather, Iallgather, 7, "bntbntc") \
  CONVOY_FORMS(X, Allgatherv, Iallgatherv, 8, "bntbRRtc") \
  CONVOY_FORMS(X, Alltoall, Ialltoall, 7, "bntbntc") \
  CONVOY_FORMS(X, Alltoallv, Ialltoallv, 9, "bSStbRRtc") \
  CONVOY_FORMS(X, Alltoallw, Ialltoallw, 9, "bSS.bRR.c") \
  CONVOY_FORMS(X, Neighbor_allgather, Ineighbor_allgather, 7, "bntbntc") \
  CONVOY_FORMS(X, Neighbor_allgatherv, Ineighbor_allgatherv, 8, "bntbIItc") \
  CONVOY_FORMS(X, Neighbor_alltoall, Ineighbor_alltoall, 7, "bntbntc") \
  CONVOY_FORMS(X, Neighbor_alltoallv, Ineighbor_alltoallv, 9, "bOOtbIItc") \
  CONVOY_FORMS(X, Neighbor_alltoallw, Ineighbor_alltoallw, 9, "bO..bI..c") \
  CONVOY_PLAIN(X, Barrier, 1, "c") CONVOY_PLAIN(X, Ibarrier, 2, "cq") \
  CONVOY_PLAIN(X, Barrier_init, 3, "c.Q") CONVOY_EXTENSION(X, Barrier_init, 3, 0, "c.Q")

#define CONVOY_MODE(X, name, nonblocking) \
  CONVOY_WIDE(X, name, 6, "snte.c") CONVOY_WIDE(X, nonblocking, 7, "snte.cq") \
  CONVOY_WIDE(X, name##_init, 7, "snte.cQ")
#define CONVOY_POINT_TO_POINT(X) \
  CONVOY_MODE(X, Send, Isend) CONVOY_MODE(X, Bsend, Ibsend) \
  CONVOY_MODE(X, Ssend, Issend) CONVOY_MODE(X, Rsend, Irsend) \
  CONVOY_WIDE(X, Recv, 7, "dnte.cu") CONVOY_WIDE(X, Irecv, 7, "dnte.cq") \
  CONVOY_WIDE(X, Recv_init, 7, "dnte.cQ") \
  CONVOY_WIDE(X, Mrecv, 5, "dnt.u") CONVOY_WIDE(X, Imrecv, 5, "dnt.q") \
  CONVOY_WIDE(X, Sendrecv, 12, "snte.dnte.cu") CONVOY_WIDE(X, Isendrecv, 12, "snte.dnte.cq") \
  CONVOY_WIDE(X, Sendrecv_replace, 9, "xnte.e.cu") CONVOY_WIDE(X, Isendrecv_replace, 9, "xnte.e.cq")

#define CONVOY_PROBES(X) \
  CONVOY_PLAIN(X, Probe, 4, "e.cu") CONVOY_PLAIN(X, Iprobe, 5, "e.cgu") \
  CONVOY_PLAIN(X, Mprobe, 5, "e.cmu") CONVOY_PLAIN(X, Improbe, 6, "e.cgmu")

#define CONVOY_LOCAL(X) \
  CONVOY_WIDE(X, Reduce_local, 5, "bbnta") \
  CONVOY_WIDE(X, Pack, 7, "bntbnpc") CONVOY_WIDE(X, Unpack, 7, "bnpbntc")

#define CONVOY_REQUESTS(X) \
  CONVOY_PLAIN(X, Wait, 2, "..") CONVOY_PLAIN(X, Test, 3, "...") \
  CONVOY_PLAIN(X, Waitall, 3, "...") CONVOY_PLAIN(X, Testall, 4, "....") \
  CONVOY_PLAIN(X, Waitany, 4, "....") CONVOY_PLAIN(X, Testany, 5, ".....") \
  CONVOY_PLAIN(X, Waitsome, 5, ".....") CONVOY_PLAIN(X, Testsome, 5, ".....") \
  CONVOY_PLAIN(X, Request_get_status, 3, "...") CONVOY_PLAIN(X, Request_get_status_all, 4, "....") \
  CONVOY_PLAIN(X, Request_get_status_any, 5, ".....") \
  CONVOY_PLAIN(X, Request_get_status_some, 5, ".....") \
  CONVOY_PLAIN(X, Start, 1, ".") CONVOY_PLAIN(X, Startall, 2, "..") \
  CONVOY_PLAIN(X, Request_free, 1, ".") CONVOY_PLAIN(X, Cancel, 1, ".")

#define CONVOY_CONSTRUCTORS(X) \
  CONVOY_PLAIN(X, Comm_dup, 2, "co") CONVOY_PLAIN(X, Comm_dup_with_info, 3, "cio") \
  CONVOY_PLAIN(X, Comm_split, 4, "c..o") CONVOY_PLAIN(X, Comm_split_type, 5, "c..io") \
  CONVOY_PLAIN(X, Comm_create, 3, "c.o") CONVOY_PLAIN(X, Comm_create_group, 4, "c..o") \
  CONVOY_PLAIN(X, Cart_create, 6, "c....o") CONVOY_PLAIN(X, Cart_sub, 3, "c.o") \
  CONVOY_PLAIN(X, Graph_create, 6, "c....o") CONVOY_PLAIN(X, Dist_graph_create, 9, "c.....i.o") \
  CONVOY_PLAIN(X, Dist_graph_create_adjacent, 10, "c......i.o") \
  CONVOY_PLAIN(X, Intercomm_merge, 3, "c.o") CONVOY_PLAIN(X, Comm_create_from_group, 5, "..i.o")

#define CONVOY_FILE_FORMS(X, verb, way, count, signature) \
  CONVOY_WIDE(X, File_##verb##way, count, signature "u") \
  CONVOY_WIDE(X, File_i##verb##way, count, signature "q")
#define CONVOY_FILE_SPLIT(X, name, count, signature) \
  CONVOY_WIDE(X, File_##name##_begin, count, signature) CONVOY_PLAIN(X, File_##name##_end, 3, "f.u")
#define CONVOY_FILE_ACCESS(X, verb) \
  CONVOY_FILE_FORMS(X, verb, , 5, "fbnt") CONVOY_FILE_FORMS(X, verb, _at, 6, "f.bnt") \
  CONVOY_FILE_FORMS(X, verb, _all, 5, "fBnt") CONVOY_FILE_FORMS(X, verb, _at_all, 6, "f.Bnt") \
  CONVOY_FILE_FORMS(X, verb, _shared, 5, "fbnt") CONVOY_WIDE(X, File_##verb##_ordered, 5, "fBntu") \
  CONVOY_FILE_SPLIT(X, verb##_all, 4, "fBnt") CONVOY_FILE_SPLIT(X, verb##_at_all, 5, "f.Bnt") \
  CONVOY_FILE_SPLIT(X, verb##_ordered, 4, "fBnt")
#define CONVOY_FILES(X) CONVOY_FILE_ACCESS(X, read) CONVOY_FILE_ACCESS(X, write)

#define CONVOY_ONE_SIDED(X) \
  CONVOY_WIDE(X, Put, 8, "snte.n.w") CONVOY_WIDE(X, Rput, 9, "snte.n.wq") \
  CONVOY_WIDE(X, Get, 8, "dnte.n.w") CONVOY_WIDE(X, Rget, 9, "dnte.n.wq") \
  CONVOY_WIDE(X, Accumulate, 9, "snte.n.aw") CONVOY_WIDE(X, Raccumulate, 10, "snte.n.awq") \
  CONVOY_WIDE(X, Get_accumulate, 12, "sntdnte.n.aw") CONVOY_WIDE(X, Rget_accumulate, 13, "sntdnte.n.awq") \
  CONVOY_PLAIN(X, Fetch_and_op, 7, "sdte.aw") CONVOY_PLAIN(X, Compare_and_swap, 7, "ssdte.w")
// The first eight complete one-sided calls at their origin.
#define CONVOY_WINDOW_SYNCHRONISATION(X) \
  CONVOY_PLAIN(X, Win_fence, 2, ".w") CONVOY_PLAIN(X, Win_complete, 1, "w") \
  CONVOY_PLAIN(X, Win_unlock, 2, "ew") CONVOY_PLAIN(X, Win_unlock_all, 1, "w") \
  CONVOY_PLAIN(X, Win_flush, 2, "ew") CONVOY_PLAIN(X, Win_flush_all, 1, "w") \
  CONVOY_PLAIN(X, Win_flush_local, 2, "ew") CONVOY_PLAIN(X, Win_flush_local_all, 1, "w") \
  CONVOY_PLAIN(X, Win_start, 3, "..w") CONVOY_PLAIN(X, Win_post, 3, "..w") \
  CONVOY_PLAIN(X, Win_wait, 1, "w") CONVOY_PLAIN(X, Win_test, 2, "wg") \
  CONVOY_PLAIN(X, Win_lock, 4, ".e.w") CONVOY_PLAIN(X, Win_lock_all, 2, ".w") \
  CONVOY_PLAIN(X, Win_sync, 1, "w")
#define CONVOY_WINDOWS(X) \
  CONVOY_WIDE(X, Win_create, 6, "Bznic.") CONVOY_PLAIN(X, Win_create_dynamic, 3, "ic.") \
  CONVOY_PLAIN(X, Win_attach, 3, "wbz") CONVOY_PLAIN(X, Win_detach, 2, "w.") \
  CONVOY_PLAIN(X, Win_get_attr, 4, "w..g") CONVOY_PLAIN(X, Win_free, 1, ".")

// Others by which a program may learn that a message has arrived.
#define CONVOY_OTHER_SYNCHRONISATION(X) \
  CONVOY_PLAIN(X, Win_allocate, 6, "...c..") CONVOY_PLAIN(X, Win_allocate_shared, 6, "...c..") \
  CONVOY_PLAIN(X, File_open, 5, "c....") CONVOY_PLAIN(X, File_sync, 1, "f") \
  CONVOY_PLAIN(X, File_close, 1, ".") CONVOY_PLAIN(X, Intercomm_create, 6, "c.....")

#define CONVOY_PARTITIONED(X) \
  CONVOY_PLAIN(X, Psend_init, 9, "s.zte.ciQ") CONVOY_PLAIN(X, Precv_init, 9, "d.zte.ciQ") \
  CONVOY_PLAIN(X, Pready, 2, "..") CONVOY_PLAIN(X, Pready_range, 3, "...") \
  CONVOY_PLAIN(X, Pready_list, 3, "...") CONVOY_PLAIN(X, Parrived, 3, "..g")

#define CONVOY_EXTERNAL_PACKING(X) \
  CONVOY_WIDE(X, Pack_external, 7, ".bntbz.") CONVOY_WIDE(X, Unpack_external, 7, ".bz.bnt")

#define CONVOY_ATTACHING(X) \
  CONVOY_WIDE(X, Buffer_attach, 2, "bn") CONVOY_WIDE(X, Comm_attach_buffer, 3, "cbn") \
  CONVOY_WIDE(X, Session_attach_buffer, 3, ".bn")
#define CONVOY_DETACHING(X) \
  CONVOY_WIDE(X, Buffer_detach, 2, ".N") CONVOY_WIDE(X, Comm_detach_buffer, 3, "c.N") \
  CONVOY_WIDE(X, Session_detach_buffer, 3, "..N")

#define CONVOY_INFO_QUERIES(X) \
  CONVOY_PLAIN(X, Comm_get_info, 2, "c.") CONVOY_PLAIN(X, Win_get_info, 2, "w.") \
  CONVOY_PLAIN(X, File_get_info, 2, "f.") CONVOY_PLAIN(X, Session_get_info, 2, "..")

#define CONVOY_SESSIONS(X) \
  CONVOY_PLAIN(X, Session_init, 3, "i..") CONVOY_PLAIN(X, Session_finalize, 1, ".") \
  CONVOY_PLAIN(X, Group_from_session_pset, 3, "...")

#define CONVOY_ENQUEUED(X, name, count, signature) \
  CONVOY_EXTENSION(X, name##_enqueue, count, 0, signature) CONVOY_EXTENSION(X, name##_enqueue_c, count, 0, signature)
#define CONVOY_MPICH_STREAMS(X) \
  CONVOY_EXTENSION(X, Stream_create, 2, 0, "i.") CONVOY_EXTENSION(X, Stream_free, 1, 0, ".") \
  CONVOY_EXTENSION(X, Stream_comm_create, 3, 0, "c.o") CONVOY_EXTENSION(X, Comm_get_stream, 3, 0, "c..") \
  CONVOY_ENQUEUED(X, Send, 6, "snte.c") CONVOY_ENQUEUED(X, Isend, 7, "snte.cq") \
  CONVOY_ENQUEUED(X, Recv, 7, "dnte.cu") CONVOY_ENQUEUED(X, Irecv, 7, "dnte.cq") \
  CONVOY_ENQUEUED(X, Allreduce, 6, "bbntac") \
  CONVOY_EXTENSION(X, Wait_enqueue, 2, 0, "..") CONVOY_EXTENSION(X, Waitall_enqueue, 3, 0, "...")

#define CONVOY_FUNCTIONS(X) \
  CONVOY_PLAIN(X, Init, 2, "..") CONVOY_PLAIN(X, Init_thread, 4, "....") \
  CONVOY_PLAIN(X, Finalize, 0, "") \
  CONVOY_EXTENSION(X, Query_cuda_support, 0, 0, "") CONVOY_EXTENSION(X, Query_rocm_support, 0, 0, "") \
  CONVOY_EXTENSION(X, Query_ze_support, 0, 0, "") \
  CONVOY_EXTENSION(X, Query_hip_support, 0, 0, "") CONVOY_EXTENSION(X, GPU_query_support, 2, 0, "..") \
  CONVOY_PLAIN(X, Comm_set_info, 2, "ci") CONVOY_INFO_QUERIES(X) \
  CONVOY_PLAIN(X, Comm_free, 1, ".") CONVOY_PLAIN(X, Comm_disconnect, 1, ".") \
  CONVOY_PLAIN(X, Type_free, 1, ".") \
  CONVOY_PLAIN(X, Comm_idup, 3, "coq") CONVOY_PLAIN(X, Comm_idup_with_info, 4, "cioq") \
  CONVOY_COLLECTIVES(X) CONVOY_POINT_TO_POINT(X) CONVOY_PROBES(X) CONVOY_LOCAL(X) \
  CONVOY_REQUESTS(X) \
  CONVOY_CONSTRUCTORS(X) CONVOY_FILES(X) CONVOY_ONE_SIDED(X) CONVOY_WINDOW_SYNCHRONISATION(X) \
  CONVOY_WINDOWS(X) CONVOY_OTHER_SYNCHRONISATION(X) CONVOY_PARTITIONED(X) \
  CONVOY_EXTERNAL_PACKING(X) CONVOY_ATTACHING(X) CONVOY_DETACHING(X) CONVOY_SESSIONS(X) \
  CONVOY_MPICH_STREAMS(X)
// clang-format on

namespace convoy::shim {

enum Function {
#define CONVOY_ENUMERATOR(id, ...) id,
  CONVOY_FUNCTIONS(CONVOY_ENUMERATOR)
#undef CONVOY_ENUMERATOR
      kFunctions,
  kScaledReduceScatter,  // of convoy.h, which has no entry in the tables
};

// The PMPI_ names. Without their first letter, they are the MPI_ names.
#define CONVOY_NAME(id, symbol, ...) "P" #symbol,
inline constexpr const char* kProfilingNames[] = {CONVOY_FUNCTIONS(CONVOY_NAME)};
#undef CONVOY_NAME

using Entry = void (*)();

// The functions of convoy.h. Handles travel as words.
enum class Extra : uint8_t { float16, bfloat16, average };
struct ScaledScatter {
  const void* send;
  void* receive;
  int dimensions;
  const int64_t* sizes;
  int split;
  uintptr_t type;
  uintptr_t op;
  double scale;
  uintptr_t comm;
};
struct Api {
  const char* (*last_route)();
  uint64_t (*launches_and_copies)();
  uintptr_t (*handle_of)(Extra which);
  int (*reduce_scatter)(const ScaledScatter& call);
};

// The low half counts the calls that the process is in, and the high half all that it has made.
using CallCount = uint32_t;
constexpr CallCount kCallEntered = 0x10001;

using AfterCall = void (*)(Function function);

struct Connection {
  Entry real[kFunctions];    // the MPI's PMPI entry points; null for those that it lacks
  Entry served[kFunctions];  // the same, until the core puts its own in their place
  Api api;
  AfterCall* after_call;  // the shim's, which it calls whenever that is not null
  CallCount** calls;      // the shim's
};

// The only symbol that a core exports. It refuses a shim of another version.
using Connect = bool(const char* version, Connection* connection);
constexpr const char* kConnectSymbol = "convoy_core_connect";

}  // namespace convoy::shim
