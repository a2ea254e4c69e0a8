# The emulator and the tests. docs/testing.md describes them.

test_module_ldflags = -module -avoid-version -rpath /nowhere

if HAVE_CUDA
# Built with everything else, because the example links to it where there is no driver.
noinst_LTLIBRARIES += tests/lib/libcuda.la
tests_lib_libcuda_la_SOURCES = \
	tests/emulator/control.h tests/emulator/kernels.cc tests/emulator/kernels.h \
	tests/emulator/machine.cc tests/emulator/machine.h tests/emulator/memory.cc \
	tests/emulator/memory.h tests/emulator/streams.cc tests/emulator/streams.h \
	tests/emulator/cuda/allocation.cc tests/emulator/cuda/contexts.cc \
	tests/emulator/cuda/execution.cc tests/emulator/cuda/face.h tests/emulator/cuda/image.cc \
	tests/emulator/cuda/image.h tests/emulator/cuda/old_abi.cc
tests_lib_libcuda_la_LDFLAGS = -version-info 1 -rpath /nowhere
endif

EXTRA_DIST += tests/programs/bindings.F90

if HAVE_GTEST
test_cppflags = $(AM_CPPFLAGS) $(GTEST_CFLAGS) -DCONVOY_SOURCE_DIR='"$(abs_srcdir)"' \
	-DCONVOY_BUILD_DIR='"$(abs_builddir)"'

TESTS = tests/bin/unit tests/bin/jobs
check_PROGRAMS = $(TESTS) tests/bin/plugin-host
check_LTLIBRARIES = tests/lib/counting_tool.la tests/lib/plugin.la lib/libchecker.la

lib_libchecker_la_SOURCES = \
	coll/checker/checker.cc coll/checker/checker.h coll/checker/expectation.cc \
	coll/checker/expectation.h coll/checker/scenario.cc coll/checker/scenario.h \
	coll/checker/symbolic_memory.cc coll/checker/symbolic_memory.h

tests_bin_unit_SOURCES = \
	tests/unit/algorithm_test.cc tests/unit/ballot_test.cc tests/unit/checker_test.cc \
	tests/unit/host_test.cc tests/unit/layout_test.cc tests/unit/main.cc tests/unit/proving.h \
	tests/unit/selection_test.cc tests/unit/settings_test.cc
tests_bin_unit_CPPFLAGS = $(test_cppflags)
tests_bin_unit_LDADD = lib/libchecker.la lib/libengine.la $(GTEST_LIBS)
tests_bin_unit_LDFLAGS = -no-install

tests_bin_jobs_SOURCES = tests/jobs/engine_test.cc tests/jobs/job.cc tests/jobs/job.h \
	tests/jobs/preload_test.cc tests/unit/main.cc
tests_bin_jobs_CPPFLAGS = $(test_cppflags) -DMPI_RUN='"$(MPI_RUN)"' \
	-DOPENMPI_RUN='"$(OPENMPI_RUN)"' -DMPICH_RUN='"$(MPICH_RUN)"'
tests_bin_jobs_LDADD = $(GTEST_LIBS)

ranks_sources = \
	tests/mpi/buffer.cc tests/mpi/buffer.h tests/mpi/collectives_test.cc tests/mpi/gpu.cc \
	tests/mpi/gpu.h tests/mpi/harness.cc tests/mpi/harness.h tests/mpi/ops_test.cc \
	tests/mpi/plain_test.cc tests/mpi/routing_test.cc tests/mpi/shape.cc tests/mpi/shape.h \
	tests/mpi/trial.cc tests/mpi/trial.h

if HAVE_CUDA
ranks_sources += tests/mpi/counts_test.cc tests/mpi/device_test.cc tests/mpi/lifecycle_test.cc
tests_bin_unit_SOURCES += tests/unit/emulator_test.cc
tests_bin_unit_LDADD += tests/lib/libcuda.la
endif

if HAVE_OPENMPI
check_PROGRAMS += tests/bin/ranks-openmpi
tests_bin_ranks_openmpi_SOURCES = $(ranks_sources)
tests_bin_ranks_openmpi_CPPFLAGS = $(test_cppflags) $(OPENMPI_CPPFLAGS)
tests_bin_ranks_openmpi_LDADD = $(OPENMPI_LIBS) $(GTEST_LIBS) -ldl
endif
if HAVE_MPICH
check_PROGRAMS += tests/bin/ranks-mpich
tests_bin_ranks_mpich_SOURCES = $(ranks_sources)
tests_bin_ranks_mpich_CPPFLAGS = $(test_cppflags) $(MPICH_CPPFLAGS)
tests_bin_ranks_mpich_LDADD = $(MPICH_LIBS) $(GTEST_LIBS) -ldl
endif

tests_bin_plugin_host_SOURCES = tests/programs/plugin_host.cc
tests_bin_plugin_host_LDADD = -ldl
tests_lib_plugin_la_SOURCES = tests/programs/plugin.cc
tests_lib_plugin_la_CPPFLAGS = $(MPI_CPPFLAGS)
tests_lib_plugin_la_LIBADD = $(MPI_LIBS)
tests_lib_plugin_la_LDFLAGS = $(test_module_ldflags)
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
check-programs: all $(check_PROGRAMS) $(check_LTLIBRARIES)
