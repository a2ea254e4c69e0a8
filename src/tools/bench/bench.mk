bench_sources = \
	src/tools/bench/buffer.cc src/tools/bench/buffer.h src/tools/bench/case.h \
	src/tools/bench/compare.cc src/tools/bench/compare.h src/tools/bench/contender.cc \
	src/tools/bench/contender.h src/tools/bench/element.cc src/tools/bench/element.h \
	src/tools/bench/formats.cc src/tools/bench/formats.h src/tools/bench/main.cc \
	src/tools/bench/measure.cc src/tools/bench/measure.h src/tools/bench/mpi_call.cc \
	src/tools/bench/mpi_call.h src/tools/bench/options.cc src/tools/bench/options.h \
	src/tools/bench/output_file.cc src/tools/bench/output_file.h src/tools/bench/overhead.cc \
	src/tools/bench/overhead.h src/tools/bench/plot.cc src/tools/bench/plot.h \
	src/tools/bench/progress.h src/tools/bench/route.cc src/tools/bench/route.h \
	src/tools/bench/self_test.cc src/tools/bench/self_test.h src/tools/bench/site.cc \
	src/tools/bench/site.h src/tools/bench/table.cc src/tools/bench/table.h \
	src/tools/bench/team.cc src/tools/bench/team.h src/tools/bench/through_ccl.cc \
	src/tools/bench/through_ccl.h src/tools/bench/through_mpi.cc src/tools/bench/through_mpi.h \
	src/tools/bench/tune.cc src/tools/bench/tune.h src/tools/bench/underneath.h \
	src/tools/bench/workload.cc src/tools/bench/workload.h
EXTRA_DIST += $(bench_sources) src/tools/bench/summarise.py
CLEANFILES += src/tools/bench/united.cc
src/tools/bench/united.cc: Makefile
	$(unite) $(filter %.cc,$(bench_sources))
bench_libraries = lib/libconvoy.la lib/libtools.la

bin_PROGRAMS += bin/convoy-bench
dist_man_MANS += man/convoy-bench.1
bin_convoy_bench_SOURCES =
nodist_bin_convoy_bench_SOURCES = src/tools/bench/united.cc
bin_convoy_bench_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
bin_convoy_bench_LDADD = $(bench_libraries) $(MPI_LIBS)

# For scripts/compare alone: the same program for MPICH, and with Gloo as one more peer.

EXTRA_PROGRAMS = bin/convoy-bench-mpich bin/convoy-bench-gloo
CLEANFILES += bin/convoy-bench-mpich bin/convoy-bench-gloo

bin_convoy_bench_mpich_SOURCES =
nodist_bin_convoy_bench_mpich_SOURCES = src/tools/bench/united.cc
bin_convoy_bench_mpich_CPPFLAGS = $(AM_CPPFLAGS) $(MPICH_CPPFLAGS)
bin_convoy_bench_mpich_LDADD = $(bench_libraries) $(MPICH_LIBS)

bin_convoy_bench_gloo_SOURCES = src/tools/bench/gloo.cc
bin_convoy_bench_gloo_CPPFLAGS = $(bin_convoy_bench_CPPFLAGS)
bin_convoy_bench_gloo_DEPENDENCIES = $(bin_convoy_bench_OBJECTS) $(bench_libraries)
bin_convoy_bench_gloo_LDADD = $(bin_convoy_bench_gloo_DEPENDENCIES) $(MPI_LIBS) -lgloo
# Gloo's sums are templates, which GCC vectorises only at this level.
%gloo.o: private override CXXFLAGS += -O3
