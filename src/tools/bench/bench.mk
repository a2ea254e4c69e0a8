bin_PROGRAMS += bin/convoy-bench
bin_convoy_bench_SOURCES = \
	src/tools/bench/main.cc src/tools/bench/measure.cc src/tools/bench/measure.h \
	src/tools/bench/options.cc src/tools/bench/options.h src/tools/bench/workload.cc \
	src/tools/bench/workload.h src/tools/bench/overhead.cc src/tools/bench/overhead.h \
	src/tools/bench/underneath.h
bin_convoy_bench_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
bin_convoy_bench_LDADD = lib/libconvoy.la lib/libtools.la $(MPI_LIBS)
