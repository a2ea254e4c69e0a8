/* What the files of the component share. */
#ifndef CONVOY_COMPONENT_COMPONENT_H
#define CONVOY_COMPONENT_COMPONENT_H

/* Open MPI's other headers need this one first. */
#include <ompi/mca/coll/coll.h>
#include <ompi_config.h>

#include "component/glue.h"

extern struct convoy_glue convoy_glue;

/* Whose code the thread has entered last. Open MPI's own collectives call others, and so do the
 * core and the MPI functions that it calls; all of those go straight to the previous module. */
enum convoy_depth { CONVOY_IN_PROGRAM, CONVOY_IN_CORE, CONVOY_IN_MPI };
extern _Thread_local enum convoy_depth convoy_depth;

/* component.c: from the end of MPI_Init until the core has ended. */
bool convoy_is_running(void);

/* module.c */
mca_coll_base_module_t* convoy_new_module(void);
void convoy_find_served_collectives(void);
/* The function that hands a collective with this PMPI_ name to the previous module, or null. */
convoy_entry convoy_way_down(const char* name);

/* request.c */
void convoy_start_requests(void);
void convoy_stop_requests(void);
/* If the request is one of the core's, replaces it with one that Open MPI can wait for. */
void convoy_wrap_request(MPI_Request* request, MPI_Comm comm, bool persistent);

#endif
