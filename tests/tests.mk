# The emulator and the tests. docs/internals/testing.md describes them.

test_module_ldflags = -module -avoid-version -rpath /nowhere

noinst_LTLIBRARIES += tests/lib/libemulator.la
tests_lib_libemulator_la_SOURCES = tests/emulator/kernels.cc tests/emulator/kernels.h
nodist_tests_lib_libemulator_la_SOURCES = $(emulator_units)
emulator_sources = \
	tests/emulator/capture.cc tests/emulator/capture.h tests/emulator/result.h \
	tests/emulator/example_kernels.cc \
	tests/emulator/control.h tests/emulator/driver.cc tests/emulator/driver.h \
	tests/emulator/grid.cc tests/emulator/grid.h tests/emulator/thread_view.cc \
	tests/emulator/thread_view.h tests/emulator/weak_memory.cc tests/emulator/weak_memory.h \
	tests/emulator/machine.cc tests/emulator/machine.h tests/emulator/memory.cc \
	tests/emulator/memory.h tests/emulator/streams.cc tests/emulator/streams.h
cuda_face_sources = \
	tests/emulator/cuda/allocation.cc tests/emulator/cuda/contexts.cc \
	tests/emulator/cuda/execution.cc tests/emulator/cuda/face.h tests/emulator/cuda/for_ucx.cc \
	tests/emulator/cuda/image.cc tests/emulator/cuda/image.h
hip_face_sources = \
	tests/emulator/hip/allocation.cc tests/emulator/hip/bundle.cc tests/emulator/hip/devices.cc \
	tests/emulator/hip/execution.cc tests/emulator/hip/face.h tests/emulator/hip/hsa.cc
ze_face_sources = \
	tests/emulator/level_zero/allocation.cc tests/emulator/level_zero/devices.cc \
	tests/emulator/level_zero/execution.cc tests/emulator/level_zero/face.h
EXTRA_DIST += $(emulator_sources) $(cuda_face_sources) $(hip_face_sources) $(ze_face_sources)

if UNITY
emulator_units = tests/emulator/united.cc
cuda_face_units = tests/emulator/cuda/united.cc
hip_face_units = tests/emulator/hip/united.cc
ze_face_units = tests/emulator/level_zero/united.cc
unit_units = tests/unit/united.cc
job_units = tests/jobs/united.cc
rank_units = tests/mpi/united.cc
else
emulator_units = $(emulator_sources)
cuda_face_units = $(cuda_face_sources)
hip_face_units = $(hip_face_sources)
ze_face_units = $(ze_face_sources)
unit_units = $(unit_tests)
job_units = $(job_tests)
rank_units = $(rank_tests)
endif
CLEANFILES += tests/*/united.cc tests/emulator/*/united.cc
tests/%/united.cc: Makefile
	$(unite) $(foreach file,$(filter %.cc,$(emulator_sources) $(cuda_face_sources) $(hip_face_sources) \
	  $(ze_face_sources) $(unit_tests) $(job_tests) $(rank_tests)),$(if $(filter $(@D)/,$(dir $(file))),$(file)))

noinst_LTLIBRARIES += tests/lib/librig.la
tests_lib_librig_la_SOURCES = tests/rig/idle_context.h tests/rig/memory_context.h tests/rig/rig.cc \
	tests/rig/rig.h tests/rig/kernel_cases.h tests/rig/shared_context.h

check_LTLIBRARIES = tests/lib/libstandin.la
tests_lib_libstandin_la_SOURCES = tests/emulator/ccl/nccl.cc tests/emulator/ccl/post.h

if HAVE_HIP_HEADER
check_LTLIBRARIES += tests/lib/libhsa-runtime64.la tests/lib/libamdhip64.la tests/lib/librccl.la \
	tests/lib/librocm_smi64.la
# The lower library has both faces, which share their state. The upper one only brings it in.
tests_lib_libhsa_runtime64_la_SOURCES =
nodist_tests_lib_libhsa_runtime64_la_SOURCES = $(hip_face_units)
tests_lib_libhsa_runtime64_la_CPPFLAGS = $(AM_CPPFLAGS) $(HIP_CPPFLAGS)
tests_lib_libhsa_runtime64_la_LIBADD = tests/lib/libemulator.la
tests_lib_libhsa_runtime64_la_LDFLAGS = -version-info 1 -rpath /nowhere
tests_lib_libamdhip64_la_SOURCES = tests/emulator/hip/upper_library.cc
tests_lib_libamdhip64_la_LIBADD = tests/lib/libhsa-runtime64.la
tests_lib_libamdhip64_la_LDFLAGS = -version-info 5 -rpath /nowhere
tests_lib_librccl_la_SOURCES =
tests_lib_librccl_la_LIBADD = tests/lib/libstandin.la tests/lib/libhsa-runtime64.la
tests_lib_librccl_la_LDFLAGS = -version-info 1 -rpath /nowhere
tests_lib_librocm_smi64_la_SOURCES = tests/emulator/smi.cc
tests_lib_librocm_smi64_la_LDFLAGS = -version-info 1 -rpath /nowhere
endif

if HAVE_ZE_HEADER
# In a folder of its own, so that only its own tests find it. The demo needs it too.
noinst_LTLIBRARIES += tests/lib/level_zero/libze_intel_gpu.la
tests_lib_level_zero_libze_intel_gpu_la_SOURCES = gpu/kernel.cc
nodist_tests_lib_level_zero_libze_intel_gpu_la_SOURCES = $(ze_face_units)
tests_lib_level_zero_libze_intel_gpu_la_CPPFLAGS = $(AM_CPPFLAGS)
tests_lib_level_zero_libze_intel_gpu_la_LIBADD = tests/lib/libemulator.la
tests_lib_level_zero_libze_intel_gpu_la_LDFLAGS = -version-info 1 -rpath /nowhere
endif

if HAVE_CUDA
# Built with everything else, because the example links to it where there is no driver.
noinst_LTLIBRARIES += tests/lib/libcuda.la
tests_lib_libcuda_la_SOURCES = tests/emulator/cuda/old_abi.cc
nodist_tests_lib_libcuda_la_SOURCES = $(cuda_face_units)
tests_lib_libcuda_la_LIBADD = tests/lib/libemulator.la
tests_lib_libcuda_la_LDFLAGS = -version-info 1 -rpath /nowhere
check_LTLIBRARIES += tests/lib/libnccl.la
tests_lib_libnccl_la_SOURCES =
tests_lib_libnccl_la_LIBADD = tests/lib/libstandin.la tests/lib/libcuda.la
tests_lib_libnccl_la_LDFLAGS = -version-info 2 -rpath /nowhere
noinst_LTLIBRARIES += tests/lib/libnvidia-ml.la
tests_lib_libnvidia_ml_la_SOURCES = tests/emulator/nvml.cc
tests_lib_libnvidia_ml_la_LDFLAGS = -version-info 1 -rpath /nowhere
endif

EXTRA_DIST += tests/programs/bindings.F90 tests/topologies tests/model tests/mpi4py tests/python tests/samples \
	tests/projects tests/programs/sycl_on_cpu.cc tests/programs/nvidia-cuda-mps-control

if HAVE_GTEST
test_cppflags = $(AM_CPPFLAGS) $(HIP_CPPFLAGS) $(GTEST_CFLAGS) \
	-DCONVOY_SOURCE_DIR='"$(abs_srcdir)"' \
	-DCONVOY_BUILD_DIR='"$(abs_builddir)"'

TESTS = tests/bin/unit tests/bin/jobs
check_PROGRAMS = $(TESTS) tests/bin/gpu tests/bin/plugin-host
check_LTLIBRARIES += tests/lib/oneccl/libccl.la tests/lib/profiler.la \
	tests/lib/counting_tool.la tests/lib/plugin.la tests/lib/aware_mpi.la \
	tests/lib/gpu_aware_messages.la tests/lib/oneccl_on_gpus.la tests/lib/strange_mpi.la \
	tests/lib/read_only_symbols.la lib/libchecker.la

lib_libchecker_la_SOURCES = \
	coll/checker/checker.cc coll/checker/checker.h coll/checker/expectation.cc \
	coll/checker/expectation.h \
	coll/checker/symbolic_memory.cc coll/checker/symbolic_memory.h

unit_tests = \
	tests/unit/algorithm_test.cc tests/unit/ballot_test.cc tests/unit/checker_test.cc \
	tests/unit/halves_test.cc tests/unit/host_test.cc tests/unit/layout_test.cc \
	tests/unit/nodes_test.cc tests/unit/selection_test.cc tests/unit/settings_test.cc \
	tests/unit/topology_test.cc tests/unit/tuning_test.cc tests/unit/memory_test.cc \
	tests/unit/waiting_test.cc tests/unit/agreement_test.cc tests/unit/arming_test.cc \
	tests/unit/call_queue_test.cc tests/unit/executor_test.cc tests/unit/transport_test.cc \
	tests/unit/device_plan_test.cc
job_tests = \
	tests/jobs/bench_test.cc tests/jobs/calls_test.cc tests/jobs/component_test.cc \
	tests/jobs/diagnosis_test.cc tests/jobs/engine_test.cc tests/jobs/nodes_test.cc \
	tests/jobs/preload_test.cc tests/jobs/vendors_test.cc tests/jobs/edges_test.cc \
	tests/jobs/formats_test.cc tests/jobs/flags_test.cc tests/jobs/messages_test.cc \
	tests/jobs/streams_test.cc tests/jobs/level_zero_test.cc tests/jobs/fitting_in_test.cc \
	tests/jobs/windows_test.cc
rank_tests = \
	tests/mpi/applications_test.cc tests/mpi/collectives_test.cc tests/mpi/counts_test.cc \
	tests/mpi/device_test.cc tests/mpi/diagnosis_test.cc tests/mpi/direct_test.cc \
	tests/mpi/halves_test.cc tests/mpi/library_test.cc tests/mpi/lifecycle_test.cc \
	tests/mpi/messages_test.cc tests/mpi/neighbours_test.cc tests/mpi/nodes_test.cc \
	tests/mpi/ops_test.cc tests/mpi/options_test.cc tests/mpi/other_calls_test.cc \
	tests/mpi/plain_test.cc tests/mpi/random_test.cc tests/mpi/requests_test.cc \
	tests/mpi/routing_test.cc tests/mpi/addresses_test.cc tests/mpi/freeing_test.cc \
	tests/mpi/isolation_test.cc tests/mpi/offload_test.cc tests/mpi/pools_test.cc \
	tests/mpi/same_answer_test.cc tests/mpi/streams_test.cc tests/mpi/flags_test.cc \
	tests/mpi/files_test.cc tests/mpi/one_sided_test.cc tests/mpi/pulled_test.cc \
	tests/mpi/random_messages_test.cc tests/mpi/enqueue_test.cc tests/mpi/box.h \
	tests/mpi/queued_messages_test.cc tests/mpi/random_queues_test.cc tests/mpi/own_stream_test.cc \
	tests/mpi/level_zero_test.cc tests/mpi/early_arming_test.cc tests/mpi/headers_test.cc \
	tests/mpi/busy_streams_test.cc tests/mpi/pulled.h tests/mpi/pulled_limits_test.cc \
	tests/mpi/connections_test.cc tests/mpi/halo_test.cc tests/mpi/links_test.cc \
	tests/mpi/overlap_test.cc tests/mpi/report_test.cc tests/mpi/sessions_test.cc \
	tests/mpi/window.h tests/mpi/windows_test.cc tests/mpi/random_windows_test.cc \
	tests/mpi/window_program.h tests/mpi/rare_calls_test.cc
if HAVE_CUDA
unit_tests += tests/unit/emulator_test.cc
endif
EXTRA_DIST += $(unit_tests) tests/unit/emulator_test.cc $(job_tests) $(rank_tests)
# Optimising GoogleTest's macros takes far longer than running them.
tests/%united.o tests/%_test.o: private override CXXFLAGS += -O0

tests_bin_unit_SOURCES = tests/unit/main.cc tests/unit/half_reference.h tests/unit/proving.cc \
	tests/unit/proving.h tests/unit/threaded.h tests/unit/nccl_abi_test.cc tests/unit/same_abi.h
nodist_tests_bin_unit_SOURCES = $(unit_units)
tests_bin_unit_CPPFLAGS = $(test_cppflags)
tests_bin_unit_LDADD = tests/lib/librig.la lib/libchecker.la lib/libtools.la lib/libconvoy-kernels.la \
	$(GTEST_LIBS)
tests_bin_unit_LDFLAGS = -no-install

tests_bin_gpu_SOURCES = tests/gpu/on_gpu.h tests/gpu/one_rank_test.cc \
	tests/gpu/thread_ranks_test.cc tests/unit/main.cc
tests_bin_gpu_CPPFLAGS = $(test_cppflags)
tests_bin_gpu_LDADD = tests/lib/librig.la $(engine_libraries) $(GTEST_LIBS)
tests_bin_gpu_LDFLAGS = -no-install

tests_bin_jobs_SOURCES = tests/jobs/job.cc tests/jobs/job.h tests/unit/main.cc
nodist_tests_bin_jobs_SOURCES = $(job_units)
tests_bin_jobs_CPPFLAGS = $(test_cppflags) -DMPI_RUN='"$(MPI_RUN)"' \
	-DCUDA_FOLDER='"$(dir $(NVCC)).."' \
	-DOPENMPI_RUN='"$(OPENMPI_RUN)"' -DMPICH_RUN='"$(MPICH_RUN)"'
tests_bin_jobs_LDADD = $(GTEST_LIBS) -ldl

ranks_sources = \
	tests/mpi/api.h tests/mpi/buffer.cc tests/mpi/buffer.h tests/mpi/forms.cc tests/mpi/forms.h tests/mpi/gpu.cc \
	tests/mpi/gpu.h tests/mpi/harness.cc tests/mpi/harness.h tests/mpi/message.h \
	tests/mpi/own_stream.h tests/mpi/shape.cc tests/mpi/shape.h \
	tests/mpi/trial.cc tests/mpi/trial.h

if HAVE_CUDA
tests_bin_unit_LDADD += tests/lib/libcuda.la
ranks_sources += tests/mpi/cuda_gpu.cc
endif
if HAVE_HIP_HEADER
ranks_sources += tests/mpi/hip_gpu.cc
tests_bin_unit_SOURCES += tests/unit/abi_test.cc
endif

if HAVE_ZE_HEADER
ranks_sources += tests/mpi/level_zero_gpu.cc
tests_bin_unit_SOURCES += tests/unit/level_zero_abi_test.cc
endif

if HAVE_OPENMPI
check_PROGRAMS += tests/bin/ranks-openmpi
tests_bin_ranks_openmpi_SOURCES = $(ranks_sources)
nodist_tests_bin_ranks_openmpi_SOURCES = $(rank_units)
tests_bin_ranks_openmpi_CPPFLAGS = $(test_cppflags) $(OPENMPI_CPPFLAGS)
tests_bin_ranks_openmpi_LDADD = $(OPENMPI_LIBS) $(GTEST_LIBS) -ldl
endif
if HAVE_MPICH
check_PROGRAMS += tests/bin/ranks-mpich
tests_bin_ranks_mpich_SOURCES = $(ranks_sources)
nodist_tests_bin_ranks_mpich_SOURCES = $(rank_units)
tests_bin_ranks_mpich_CPPFLAGS = $(test_cppflags) $(MPICH_CPPFLAGS)
tests_bin_ranks_mpich_LDADD = $(MPICH_LIBS) $(GTEST_LIBS) -ldl
endif

# For scripts/check-intel.
EXTRA_PROGRAMS += tests/bin/spirv
tests_bin_spirv_SOURCES = tests/spirv/opencl_test.cc tests/unit/main.cc
tests_bin_spirv_CPPFLAGS = $(test_cppflags)
tests_bin_spirv_LDADD = $(engine_libraries) $(GTEST_LIBS) -lOpenCL

# For scripts/check-abi, which says where the MPI is.
EXTRA_PROGRAMS += tests/bin/ranks-abi
tests_bin_ranks_abi_SOURCES = $(ranks_sources)
nodist_tests_bin_ranks_abi_SOURCES = $(rank_units)
tests_bin_ranks_abi_CPPFLAGS = $(test_cppflags) -DMPI_ABI -isystem $(ABI_ROOT)/include
tests_bin_ranks_abi_LDFLAGS = -L$(ABI_ROOT)/lib -Wl,-rpath,$(ABI_ROOT)/lib
tests_bin_ranks_abi_LDADD = -lmpi_abi $(GTEST_LIBS) -ldl

tests_bin_plugin_host_SOURCES = tests/programs/plugin_host.cc
tests_bin_plugin_host_LDADD = -ldl
tests_lib_aware_mpi_la_SOURCES = tests/programs/aware_mpi.cc
tests_lib_aware_mpi_la_LDFLAGS = $(test_module_ldflags)
tests_lib_oneccl_libccl_la_SOURCES = tests/programs/oneccl_over_mpi.cc
tests_lib_oneccl_libccl_la_CPPFLAGS = $(MPI_CPPFLAGS)
tests_lib_oneccl_libccl_la_LDFLAGS = -version-info 2 -rpath /nowhere
tests_lib_oneccl_on_gpus_la_SOURCES = tests/programs/oneccl_on_gpus.cc
tests_lib_oneccl_on_gpus_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
tests_lib_oneccl_on_gpus_la_LDFLAGS = $(test_module_ldflags)
tests_lib_strange_mpi_la_SOURCES = tests/programs/strange_mpi.cc
tests_lib_strange_mpi_la_LDFLAGS = $(test_module_ldflags)
tests_lib_read_only_symbols_la_SOURCES = tests/programs/read_only_symbols.cc
tests_lib_read_only_symbols_la_LDFLAGS = $(test_module_ldflags)
tests_lib_profiler_la_SOURCES = tests/programs/profiler.cc
tests_lib_profiler_la_LDFLAGS = $(test_module_ldflags)
tests_lib_plugin_la_SOURCES = tests/programs/plugin.cc
tests_lib_plugin_la_CPPFLAGS = $(MPI_CPPFLAGS)
tests_lib_plugin_la_LIBADD = $(MPI_LIBS)
tests_lib_plugin_la_LDFLAGS = $(test_module_ldflags)
tests_lib_gpu_aware_messages_la_SOURCES = tests/programs/gpu_aware_messages.cc
tests_lib_gpu_aware_messages_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
tests_lib_gpu_aware_messages_la_LIBADD = $(MPI_LIBS)
tests_lib_gpu_aware_messages_la_LDFLAGS = $(test_module_ldflags) -Wl,--no-as-needed
tests_lib_counting_tool_la_SOURCES = tests/programs/counting_tool.cc
tests_lib_counting_tool_la_CPPFLAGS = $(MPI_CPPFLAGS)
tests_lib_counting_tool_la_LIBADD = $(MPI_LIBS)
tests_lib_counting_tool_la_LDFLAGS = $(test_module_ldflags)
else
check-local:
	@echo "The tests need GoogleTest: install libgtest-dev and libgmock-dev, and configure again." >&2
	@false
endif

# Builds the tests without running them.
.PHONY: check-programs
# One after the other, since `all` runs a make of its own, which would race with this one.
check-programs: all
	@$(MAKE) $(AM_MAKEFLAGS) $(check_PROGRAMS) $(check_LTLIBRARIES)
