/* Where Open MPI's coll component, which must be C, meets the core. */
#ifndef CONVOY_COMPONENT_GLUE_H
#define CONVOY_COMPONENT_GLUE_H

#include <mpi.h>
#include <stdbool.h>

/* NOLINTBEGIN(modernize-*): C includes this too */
typedef void (*convoy_entry)(void);

struct convoy_glue {
  /* From the component. The first takes a PMPI_ name, and the second a CONVOY_ one. */
  convoy_entry (*real)(const char* name);
  const char* (*setting)(const char* name);

  /* From the core. */
  convoy_entry (*served)(const char* name);
  void (*start)(void);           /* at the end of MPI_Init */
  void (*forget)(MPI_Comm comm); /* once nothing can use it any more */
  bool (*owns)(MPI_Request request);
  const char* (*last_route)(void);
};

/* The core's convoy_core_attach. It refuses a component of another version. */
typedef bool convoy_attach(const char* version, struct convoy_glue* glue);
/* NOLINTEND(modernize-*) */

#endif
