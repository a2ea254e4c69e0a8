/* mca_coll_convoy.so: its parameters, and how it loads and starts the core. */
#define _GNU_SOURCE 1
#include "component/component.h"

#include <dlfcn.h>
#include <limits.h>
#include <ompi/mca/hook/base/base.h>
#include <ompi/runtime/mpiruntime.h>
#include <stdio.h>
#include <string.h>

struct convoy_glue convoy_glue;
_Thread_local enum convoy_depth convoy_depth;

OMPI_DECLSPEC extern mca_coll_base_component_t mca_coll_convoy_component;

static struct parameter {
  const char* variable;
  const char* name;
  const char* meaning;
  char* value;
} parameters[] = {
#define SETTING(variable, member, fallback, shared, meaning) \
  {"CONVOY_" #variable, #member, meaning, fallback},
#include "base/settings.def"
#undef SETTING
};
enum { PARAMETERS = sizeof parameters / sizeof *parameters };

/* Above tuned, han and cuda. */
static int priority = 95;
static void* mpi_library;
static bool attached;
static bool started;

static int register_parameters(void) {
  const mca_base_component_t* self = &mca_coll_convoy_component.collm_version;
  mca_base_component_var_register(self, "priority", "Priority of the convoy component.",
                                  MCA_BASE_VAR_TYPE_INT, NULL, 0, 0, OPAL_INFO_LVL_1,
                                  MCA_BASE_VAR_SCOPE_ALL_EQ, &priority);
  for (int i = 0; i < PARAMETERS; ++i) {
    mca_base_component_var_register(self, parameters[i].name, parameters[i].meaning,
                                    MCA_BASE_VAR_TYPE_STRING, NULL, 0, 0, OPAL_INFO_LVL_1,
                                    MCA_BASE_VAR_SCOPE_READONLY, &parameters[i].value);
  }
  return OMPI_SUCCESS;
}

static const char* value_of_parameter(const char* variable) {
  for (int i = 0; i < PARAMETERS; ++i) {
    if (strcmp(parameters[i].variable, variable) == 0) return parameters[i].value;
  }
  return NULL;
}

static convoy_entry find_real(const char* name) {
  const convoy_entry down = convoy_way_down(name);
  if (down != NULL) return down;
  void* entry = dlsym(mpi_library, name);
  /* The queries have no profiling names. */
  return (convoy_entry)(entry != NULL ? entry : dlsym(mpi_library, name + 1));
}

static const char* file_of(const void* address) {
  Dl_info info;
  return address != NULL && dladdr(address, &info) != 0 ? info.dli_fname : "";
}

/* Where the program's calls reach libconvoy.so, that has served them already. */
static bool shim_is_active(void) {
  const char* shim = file_of(dlsym(RTLD_DEFAULT, "convoy_avg"));
  return *shim != '\0' && strcmp(shim, file_of(dlsym(RTLD_DEFAULT, "PMPI_Allreduce"))) == 0;
}

/* Beside the component's folder or in it, or else where it was installed. */
static void* open_core(void) {
  const char* own = file_of(&priority);
  const int folder = strrchr(own, '/') == NULL ? 0 : (int)(strrchr(own, '/') - own);
  for (int beside = 1; beside >= 0; --beside) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s%s/libconvoy-openmpi.so", folder, own, beside ? "/.." : "");
    void* core = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (core != NULL) return core;
  }
  return dlopen(CONVOY_LIBDIR "/libconvoy-openmpi.so", RTLD_LAZY | RTLD_LOCAL);
}

static void start_core(int argc, char** argv, int requested, int* provided) {
  (void)argc, (void)argv, (void)requested, (void)provided;
  convoy_depth = CONVOY_IN_CORE;
  convoy_glue.start();
  convoy_depth = CONVOY_IN_PROGRAM;
  convoy_start_requests();
  started = true;
}

static ompi_hook_base_component_t hooks = {.hookm_mpi_init_bottom = start_core};

static int init_query(bool progress_threads, bool mpi_threads) {
  (void)progress_threads, (void)mpi_threads;
  if (shim_is_active() || priority < 0) return OMPI_ERR_NOT_AVAILABLE;
  /* Open MPI has changed this structure within a series, and kept the interface's version. */
  if (OBJ_CLASS(mca_coll_base_module_t)->cls_sizeof != sizeof(mca_coll_base_module_t)) {
    fprintf(stderr,
            "convoy: the coll component is not used: it was built for Open MPI %d.%d.%d, and this "
            "one's modules differ. Build it again.\n",
            OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION);
    return OMPI_ERR_NOT_AVAILABLE;
  }
  /* An MPI that was opened RTLD_LOCAL becomes global, for the core to link to. */
  mpi_library = dlopen(file_of((void*)ompi_hook_base_register_callbacks),
                       RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
  void* core = open_core();
  convoy_attach* attach = core == NULL ? NULL : (convoy_attach*)dlsym(core, "convoy_core_attach");
  convoy_glue = (struct convoy_glue){.real = find_real, .setting = value_of_parameter};
  if (attach == NULL || !attach(CONVOY_VERSION, &convoy_glue)) {
    fprintf(stderr, "convoy: the coll component is not used: %s\n",
            attach == NULL ? dlerror() : "it and libconvoy-openmpi.so are of different versions");
    return OMPI_ERR_NOT_AVAILABLE;
  }
  dlerror();
  convoy_find_served_collectives();
  ompi_hook_base_register_callbacks(&hooks);
  attached = true;
  return OMPI_SUCCESS;
}

static mca_coll_base_module_t* comm_query(struct ompi_communicator_t* comm, int* own_priority) {
  (void)comm;
  *own_priority = priority;
  return convoy_new_module();
}

static int close_component(void) {
  if (started) convoy_stop_requests();
  if (attached) ompi_hook_base_deregister_callbacks(&hooks);
  started = attached = false;
  return OMPI_SUCCESS;
}

bool convoy_is_running(void) {
  return started && ompi_mpi_state < OMPI_MPI_STATE_FINALIZE_PAST_COMM_SELF_DESTRUCT;
}

OMPI_DECLSPEC const char* convoy_last_route(void) {
  return attached ? convoy_glue.last_route() : "";
}

mca_coll_base_component_t mca_coll_convoy_component = {
    .collm_version =
        {
#ifdef MCA_COLL_BASE_VERSION_2_4_0
            MCA_COLL_BASE_VERSION_2_4_0,
#else
            MCA_COLL_BASE_VERSION_2_0_0,
#endif
            .mca_component_name = "convoy",
            MCA_BASE_MAKE_VERSION(component, CONVOY_MAJOR, CONVOY_MINOR, CONVOY_PATCH),
            .mca_close_component = close_component,
            .mca_register_component_params = register_parameters,
        },
    .collm_init_query = init_query,
    .collm_comm_query = comm_query,
};
