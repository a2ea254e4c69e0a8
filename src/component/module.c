/* A communicator's module: each collective goes to the core, which may hand it down again. */
#include <ompi/communicator/communicator.h>
#include <ompi/errhandler/errcode-internal.h>
#include <string.h>

#include "component/component.h"

/* Each list of parameters leaves out the communicator, and calls P(type, name) for each. */
/* clang-format off */
#define NOTHING(P)
#define BUFFER(P) P(void*, buffer) P(int, count) P(MPI_Datatype, type) P(int, root)
#define ENDS(P) P(const void*, send) P(void*, receive)
#define REDUCTION(P) ENDS(P) P(int, count) P(MPI_Datatype, type) P(MPI_Op, op)
#define ROOTED_REDUCTION(P) REDUCTION(P) P(int, root)
#define UNEVEN_REDUCTION(P) ENDS(P) P(const int*, counts) P(MPI_Datatype, type) P(MPI_Op, op)
#define EVEN(P, pointer, side) P(pointer, side) P(int, side##_count) P(MPI_Datatype, side##_type)
#define UNEVEN(P, pointer, side, place, types) \
  P(pointer, side) P(const int*, side##_counts) P(const place*, side##_places) P(types, side##_type)
#define BLOCKS(P) EVEN(P, const void*, send) EVEN(P, void*, receive)
#define ROOTED_BLOCKS(P) BLOCKS(P) P(int, root)
#define INTO_UNEVEN(P) EVEN(P, const void*, send) UNEVEN(P, void*, receive, int, MPI_Datatype)
#define ROOTED_INTO_UNEVEN(P) INTO_UNEVEN(P) P(int, root)
#define FROM_UNEVEN(P) UNEVEN(P, const void*, send, int, MPI_Datatype) EVEN(P, void*, receive) P(int, root)
#define BOTH(P, place, types) UNEVEN(P, const void*, send, place, types) UNEVEN(P, void*, receive, place, types)
#define BOTH_UNEVEN(P) BOTH(P, int, MPI_Datatype)
#define BOTH_TYPED(P) BOTH(P, int, const MPI_Datatype*)
#define BOTH_TYPED_WIDE(P) BOTH(P, MPI_Aint, const MPI_Datatype*)

/* X(name, its PMPI_ name, parameters, those after the communicator) */
#define BLOCKING(P)
#define NONBLOCKING(P) P(MPI_Request*, request)
#define PERSISTENT(P) P(MPI_Info, info) P(MPI_Request*, request)
#define FORMS(X, name, Name, parameters) \
  X(name, "PMPI_" #Name, parameters, BLOCKING) X(i##name, "PMPI_I" #name, parameters, NONBLOCKING) \
  X(name##_init, "PMPI_" #Name "_init", parameters, PERSISTENT)
#define COLLECTIVES(X) \
  X(barrier, "PMPI_Barrier", NOTHING, BLOCKING) X(barrier_init, "PMPI_Barrier_init", NOTHING, PERSISTENT) \
  FORMS(X, bcast, Bcast, BUFFER) FORMS(X, reduce, Reduce, ROOTED_REDUCTION) \
  FORMS(X, allreduce, Allreduce, REDUCTION) FORMS(X, scan, Scan, REDUCTION) \
  FORMS(X, exscan, Exscan, REDUCTION) FORMS(X, reduce_scatter, Reduce_scatter, UNEVEN_REDUCTION) \
  FORMS(X, reduce_scatter_block, Reduce_scatter_block, REDUCTION) \
  FORMS(X, gather, Gather, ROOTED_BLOCKS) FORMS(X, gatherv, Gatherv, ROOTED_INTO_UNEVEN) \
  FORMS(X, scatter, Scatter, ROOTED_BLOCKS) FORMS(X, scatterv, Scatterv, FROM_UNEVEN) \
  FORMS(X, allgather, Allgather, BLOCKS) FORMS(X, allgatherv, Allgatherv, INTO_UNEVEN) \
  FORMS(X, alltoall, Alltoall, BLOCKS) FORMS(X, alltoallv, Alltoallv, BOTH_UNEVEN) \
  FORMS(X, alltoallw, Alltoallw, BOTH_TYPED) \
  FORMS(X, neighbor_allgather, Neighbor_allgather, BLOCKS) \
  FORMS(X, neighbor_allgatherv, Neighbor_allgatherv, INTO_UNEVEN) \
  FORMS(X, neighbor_alltoall, Neighbor_alltoall, BLOCKS) \
  FORMS(X, neighbor_alltoallv, Neighbor_alltoallv, BOTH_UNEVEN) \
  FORMS(X, neighbor_alltoallw, Neighbor_alltoallw, BOTH_TYPED_WIDE)

#define DECLARE(type, name) type name,
#define PASS(type, name) name,
#define DECLARE_MORE(type, name) , type name
#define PASS_MORE(type, name) , name
#define WRAP_BLOCKING
#define WRAP_NONBLOCKING convoy_wrap_request(request, comm, false)
#define WRAP_PERSISTENT convoy_wrap_request(request, comm, true)
/* clang-format on */

typedef struct {
  mca_coll_base_module_t super;
  mca_coll_base_comm_coll_t previous;
  MPI_Comm comm; /* null until it is enabled */
} convoy_module_t;

/* The core calls down_X in place of PMPI_X, which would check the arguments and retain the
 * request's datatypes a second time. It leads back to serve_X, which then finds itself nested. */
#define DEFINE(name, symbol, parameters, more)                                          \
  static int (*served_##name)(parameters(DECLARE) MPI_Comm comm more(DECLARE_MORE));    \
                                                                                        \
  static int down_##name(parameters(DECLARE) MPI_Comm comm more(DECLARE_MORE)) {        \
    const enum convoy_depth before = convoy_depth;                                      \
    convoy_depth = CONVOY_IN_MPI;                                                       \
    const int result = comm->c_coll->coll_##name(parameters(PASS) comm more(PASS_MORE), \
                                                 comm->c_coll->coll_##name##_module);   \
    convoy_depth = before;                                                              \
    return ompi_errcode_get_mpi_code(result);                                           \
  }                                                                                     \
                                                                                        \
  static int serve_##name(parameters(DECLARE) MPI_Comm comm more(DECLARE_MORE),         \
                          mca_coll_base_module_t* module) {                             \
    const mca_coll_base_comm_coll_t* previous = &((convoy_module_t*)module)->previous;  \
    if (convoy_depth != CONVOY_IN_PROGRAM || !convoy_is_running()) {                    \
      return previous->coll_##name(parameters(PASS) comm more(PASS_MORE),               \
                                   previous->coll_##name##_module);                     \
    }                                                                                   \
    convoy_depth = CONVOY_IN_CORE;                                                      \
    const int result = served_##name(parameters(PASS) comm more(PASS_MORE));            \
    if (result == MPI_SUCCESS) {                                                        \
      WRAP_##more;                                                                      \
    }                                                                                   \
    convoy_depth = CONVOY_IN_PROGRAM;                                                   \
    return result;                                                                      \
  }
COLLECTIVES(DEFINE)

/* It has no communicator, and Open MPI calls MPI_COMM_SELF's. The core's way down is by its PMPI_
 * name, which leads back here. */
static int (*served_reduce_local)(const void*, void*, int, MPI_Datatype, MPI_Op);
static int serve_reduce_local(REDUCTION(DECLARE) mca_coll_base_module_t* module) {
  const mca_coll_base_comm_coll_t* previous = &((convoy_module_t*)module)->previous;
  if (convoy_depth != CONVOY_IN_PROGRAM || !convoy_is_running()) {
    return previous->coll_reduce_local(REDUCTION(PASS) previous->coll_reduce_local_module);
  }
  convoy_depth = CONVOY_IN_CORE;
  const int result = served_reduce_local(send, receive, count, type, op);
  convoy_depth = CONVOY_IN_PROGRAM;
  return result;
}

void convoy_find_served_collectives(void){
#define FIND(name, symbol, ...) \
  served_##name = (__typeof__(served_##name))convoy_glue.served(symbol);
    COLLECTIVES(FIND) FIND(reduce_local, "PMPI_Reduce_local", )}

convoy_entry convoy_way_down(const char* wanted) {
#define MATCH(name, symbol, ...) \
  if (strcmp(wanted, symbol) == 0) return (convoy_entry)down_##name;
  COLLECTIVES(MATCH)
  return NULL;
}

/* Modules are enabled from the lowest priority up, so the communicator has the previous ones. */
static int enable_module(mca_coll_base_module_t* base, struct ompi_communicator_t* comm) {
  mca_coll_base_comm_coll_t* previous = &((convoy_module_t*)base)->previous;
#define STACK(name, ...)                                                 \
  if (comm->c_coll->coll_##name != NULL) {                               \
    previous->coll_##name = comm->c_coll->coll_##name;                   \
    previous->coll_##name##_module = comm->c_coll->coll_##name##_module; \
    OBJ_RETAIN(previous->coll_##name##_module);                          \
    base->coll_##name = serve_##name;                                    \
  }
  COLLECTIVES(STACK)
  STACK(reduce_local, )
  ((convoy_module_t*)base)->comm = comm;
  return OMPI_SUCCESS;
}

static void construct_module(convoy_module_t* module) {
  memset(&module->previous, 0, sizeof module->previous);
  module->comm = NULL;
  module->super.coll_module_enable = enable_module;
}

static void destruct_module(convoy_module_t* module) {
#define RELEASE(name, ...) \
  if (module->previous.coll_##name != NULL) OBJ_RELEASE(module->previous.coll_##name##_module);
  COLLECTIVES(RELEASE)
  RELEASE(reduce_local, )
  if (module->comm != NULL) convoy_glue.forget(module->comm);
}

static OBJ_CLASS_INSTANCE(convoy_module_t, mca_coll_base_module_t, construct_module,
                          destruct_module);

mca_coll_base_module_t* convoy_new_module(void) {
  return (mca_coll_base_module_t*)OBJ_NEW(convoy_module_t);
}
