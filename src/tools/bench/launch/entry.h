#pragma once

// What each of the benchmark's libraries exports.
extern "C" __attribute__((visibility("default"))) int convoy_bench_main(int argc, char** argv);
