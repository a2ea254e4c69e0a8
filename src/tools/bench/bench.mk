bench_sources = \
	src/tools/bench/main.cc src/tools/bench/contenders/contender.cc \
	src/tools/bench/contenders/contender.h \
	src/tools/bench/contenders/in_stream.cc src/tools/bench/contenders/in_stream.h src/tools/bench/contenders/mpi_call.cc \
	src/tools/bench/contenders/mpi_call.h src/tools/bench/contenders/through_ccl.cc \
	src/tools/bench/contenders/through_ccl.h src/tools/bench/contenders/through_mpi.cc \
	src/tools/bench/contenders/through_mpi.h src/tools/bench/measure/measure.cc \
	src/tools/bench/measure/measure.h src/tools/bench/measure/options.cc \
	src/tools/bench/measure/options.h src/tools/bench/measure/progress.h \
	src/tools/bench/modes/compare.cc src/tools/bench/modes/compare.h \
	src/tools/bench/modes/messages.cc src/tools/bench/modes/messages.h \
	src/tools/bench/modes/overhead.cc src/tools/bench/modes/overhead.h \
	src/tools/bench/modes/route.cc src/tools/bench/modes/route.h \
	src/tools/bench/modes/self_test.cc src/tools/bench/modes/self_test.h \
	src/tools/bench/modes/tune.cc src/tools/bench/modes/tune.h src/tools/bench/output/formats.cc \
	src/tools/bench/output/formats.h src/tools/bench/output/output_file.cc \
	src/tools/bench/output/output_file.h src/tools/bench/output/plot.cc \
	src/tools/bench/output/plot.h src/tools/bench/output/table.cc src/tools/bench/output/table.h \
	src/tools/bench/setup/buffer.cc src/tools/bench/setup/buffer.h src/tools/bench/setup/case.h \
	src/tools/bench/contenders/messenger.cc src/tools/bench/contenders/messenger.h \
	src/tools/bench/setup/edges.cc src/tools/bench/setup/edges.h src/tools/bench/setup/payload.h \
	src/tools/bench/setup/interior.cc src/tools/bench/setup/interior.h \
	src/tools/bench/setup/element.cc src/tools/bench/setup/element.h \
	src/tools/bench/setup/site.cc src/tools/bench/setup/site.h src/tools/bench/setup/team.cc \
	src/tools/bench/setup/team.h src/tools/bench/setup/underneath.h \
	src/tools/bench/setup/workload.cc src/tools/bench/setup/workload.h
EXTRA_DIST += $(bench_sources)
CLEANFILES += src/tools/bench/united.cc
src/tools/bench/united.cc: Makefile
	$(unite) $(filter %.cc,$(bench_sources))
if UNITY
bench_units = src/tools/bench/united.cc
else
bench_units = $(bench_sources)
endif
bench_ldflags = -module -avoid-version -export-symbols-regex '^convoy_bench_main$$' -Wl,-rpath,'$$ORIGIN'

bin_PROGRAMS += bin/convoy-bench
dist_man_MANS += man/convoy-bench.1
bin_convoy_bench_SOURCES = src/tools/bench/launch/entry.h src/tools/bench/launch/main.cc
bin_convoy_bench_LDADD = lib/libconvoy.la -ldl
bin_convoy_bench_LDFLAGS = $(tool_ldflags)

if HAVE_OPENMPI
lib_LTLIBRARIES += lib/libconvoy-bench-openmpi.la
lib_libconvoy_bench_openmpi_la_SOURCES =
nodist_lib_libconvoy_bench_openmpi_la_SOURCES = $(bench_units)
lib_libconvoy_bench_openmpi_la_CPPFLAGS = $(AM_CPPFLAGS) $(OPENMPI_CPPFLAGS)
lib_libconvoy_bench_openmpi_la_LDFLAGS = $(bench_ldflags)
lib_libconvoy_bench_openmpi_la_LIBADD = lib/libtools.la lib/libconvoy-kernels.la
endif
if HAVE_MPICH
lib_LTLIBRARIES += lib/libconvoy-bench-mpich.la
lib_libconvoy_bench_mpich_la_SOURCES =
nodist_lib_libconvoy_bench_mpich_la_SOURCES = $(bench_units)
lib_libconvoy_bench_mpich_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPICH_CPPFLAGS)
lib_libconvoy_bench_mpich_la_LDFLAGS = $(bench_ldflags)
lib_libconvoy_bench_mpich_la_LIBADD = lib/libtools.la lib/libconvoy-kernels.la
endif

# For scripts/compare alone: the same program with Gloo as one more peer.

EXTRA_PROGRAMS = bin/convoy-bench-gloo
CLEANFILES += bin/convoy-bench-gloo

bin_convoy_bench_gloo_SOURCES = src/tools/bench/contenders/gloo.cc
bin_convoy_bench_gloo_CPPFLAGS = $(AM_CPPFLAGS) $(OPENMPI_CPPFLAGS)
bin_convoy_bench_gloo_DEPENDENCIES = $(lib_libconvoy_bench_openmpi_la_OBJECTS) lib/libconvoy.la \
	lib/libtools.la lib/libconvoy-kernels.la
bin_convoy_bench_gloo_LDADD = $(bin_convoy_bench_gloo_DEPENDENCIES) $(OPENMPI_LIBS) -lgloo
# Gloo's sums are templates, which GCC vectorises only at this level.
%gloo.o: private override CXXFLAGS += -O3
