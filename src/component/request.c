/* Open MPI's Wait and Test do not pass through the core. So each of the core's requests gets one
 * of Open MPI's kind round it, which the progress loop completes. */
#include <ompi/mca/coll/base/coll_base_util.h>
#include <opal/runtime/opal_progress.h>
#include <pthread.h>
#include <stdatomic.h>

#include "component/component.h"

/* The bindings keep a call's datatypes and op in the base class. */
typedef struct convoy_request_t {
  ompi_coll_base_nbc_request_t super;
  MPI_Request of_core;
  struct convoy_request_t* next;
} convoy_request_t;

static OBJ_CLASS_INSTANCE(convoy_request_t, ompi_coll_base_nbc_request_t, NULL, NULL);

static int (*test_in_core)(MPI_Request*, int*, MPI_Status*);
static int (*start_in_core)(MPI_Request*);
static int (*free_in_core)(MPI_Request*);

/* Any thread adds to the first list, and one at a time works through both. */
static _Atomic(convoy_request_t*) begun;
static _Atomic(convoy_request_t*) pending;
static pthread_mutex_t progressing = PTHREAD_MUTEX_INITIALIZER;

static int call_core(int (*function)(MPI_Request*), MPI_Request* request) {
  const enum convoy_depth before = convoy_depth;
  convoy_depth = CONVOY_IN_CORE;
  const int result = function(request);
  convoy_depth = before;
  return result;
}

static void push(_Atomic(convoy_request_t*)* list, convoy_request_t* request) {
  request->next = *list;
  while (!atomic_compare_exchange_weak(list, &request->next, request)) {
  }
}

static void activate(convoy_request_t* request) {
  request->super.super.req_complete = REQUEST_PENDING;
  request->super.super.req_state = OMPI_REQUEST_ACTIVE;
  push(&begun, request);
}

/* Returns how many it has completed. */
static int test_each(convoy_request_t* first) {
  int completed = 0;
  for (convoy_request_t *request = first, *next; request != NULL; request = next) {
    next = request->next;
    int done = 0;
    const int result = test_in_core(&request->of_core, &done, MPI_STATUS_IGNORE);
    if (done == 0 && result == MPI_SUCCESS) {
      push(&pending, request);
      continue;
    }
    request->super.super.req_status.MPI_ERROR = result;
    ompi_request_complete(&request->super.super, true);
    ++completed;
  }
  return completed;
}

static int progress(void) {
  if (begun == NULL && pending == NULL) return 0;
  /* The core keeps MPI progressing while it waits, and must not be entered again from there. */
  const enum convoy_depth before = convoy_depth;
  if (before == CONVOY_IN_CORE || pthread_mutex_trylock(&progressing) != 0) return 0;
  convoy_depth = CONVOY_IN_CORE;
  int completed = test_each(atomic_exchange(&pending, NULL));
  completed += test_each(atomic_exchange(&begun, NULL));
  convoy_depth = before;
  pthread_mutex_unlock(&progressing);
  return completed;
}

static int start_requests(size_t count, ompi_request_t** requests) {
  for (size_t i = 0; i < count; ++i) {
    convoy_request_t* request = (convoy_request_t*)requests[i];
    const int result = call_core(start_in_core, &request->of_core);
    if (result != MPI_SUCCESS) return result;
    activate(request);
  }
  return OMPI_SUCCESS;
}

static int free_request(ompi_request_t** handle) {
  convoy_request_t* request = (convoy_request_t*)*handle;
  if (!REQUEST_COMPLETE(*handle)) return MPI_ERR_REQUEST;
  if (request->of_core != MPI_REQUEST_NULL) call_core(free_in_core, &request->of_core);
  OMPI_REQUEST_FINI(*handle);
  OBJ_RELEASE(request);
  *handle = MPI_REQUEST_NULL;
  return OMPI_SUCCESS;
}

static int refuse_to_cancel(ompi_request_t* request, int complete) {
  (void)request, (void)complete;
  return MPI_ERR_REQUEST;
}

void convoy_wrap_request(MPI_Request* handle, MPI_Comm comm, bool persistent) {
  if (!convoy_glue.owns(*handle)) return;
  convoy_request_t* request = OBJ_NEW(convoy_request_t);
  ompi_request_t* base = &request->super.super;
  OMPI_REQUEST_INIT(base, persistent);
  base->req_type = OMPI_REQUEST_COLL;
  base->req_status = ompi_status_empty;
  base->req_mpi_object.comm = comm;
  base->req_start = start_requests;
  base->req_free = free_request;
  base->req_cancel = refuse_to_cancel;
  request->of_core = *handle;
  *handle = base;
  if (!persistent) activate(request);
}

void convoy_start_requests(void) {
  test_in_core = (__typeof__(test_in_core))convoy_glue.served("PMPI_Test");
  start_in_core = (__typeof__(start_in_core))convoy_glue.served("PMPI_Start");
  free_in_core = (__typeof__(free_in_core))convoy_glue.served("PMPI_Request_free");
  opal_progress_register(progress);
}

void convoy_stop_requests(void) { opal_progress_unregister(progress); }
