// Stands in for a profiler: as NVTX's injected library, or as ROCTX. It prints each range.
#include <cstdint>
#include <cstdio>

namespace {

uint64_t ranges = 0;

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

uint64_t roctxRangeStartA(const char* name) {
  std::printf("range %lu is %s\n", ++ranges, name);
  return ranges;
}

void roctxRangeStop(uint64_t range) { std::printf("range %lu ends\n", range); }

// The numbers are those of nvtxTypes.h.
int InitializeInjectionNvtx2(const void* (*export_table)(uint32_t)) {
  using Slot = void (**)();
  struct Callbacks {
    size_t size;
    int (*table_of)(int module, Slot** table, unsigned* size);
  };
  constexpr int kRangeStartA = 5;
  constexpr int kRangeEnd = 7;
  Slot* table = nullptr;
  unsigned size = 0;
  static_cast<const Callbacks*>(export_table(1))->table_of(1, &table, &size);
  *table[kRangeStartA] = reinterpret_cast<void (*)()>(roctxRangeStartA);
  *table[kRangeEnd] = reinterpret_cast<void (*)()>(roctxRangeStop);
  return 1;
}
}
#pragma GCC visibility pop
