// A stand-in for librocm_smi64. With EMULATOR_XGMI=pairs, it shows 4 links between GPUs 0 and 1, 2
// and 3, and so on, and two hops between the others.
#include <cstdio>
#include <cstdlib>

#include "tests/emulator/machine.h"

namespace {

// From rocm_smi.h.
enum Status { kOk = 0, kInvalid = 1, kInitError = 8 };
constexpr uint32_t kXgmi = 2;

int users = 0;

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

Status rsmi_init(uint64_t flags) {
  constexpr uint64_t kThreadOnly = 0x400000000000000;
  if ((flags & kThreadOnly) == 0) {
    std::fputs("emulator: violation: ROCm SMI is started with its mutex in /dev/shm\n", stderr);
    std::abort();
  }
  if (std::getenv("EMULATOR_XGMI") == nullptr) return kInitError;
  ++users;
  return kOk;
}

Status rsmi_shut_down() { return --users < 0 ? kInitError : kOk; }

Status rsmi_num_monitor_devices(uint32_t* count) {
  *count = 8;
  return users > 0 ? kOk : kInitError;
}

// In an order of its own.
Status rsmi_dev_pci_id_get(uint32_t index, uint64_t* id) {
  *id = static_cast<uint64_t>(emulator::bus_of(7 - static_cast<int>(index))) << 8U;
  return kOk;
}

Status rsmi_topo_get_link_type(uint32_t from, uint32_t to, uint64_t* hops, uint32_t* type) {
  *hops = (from ^ to) == 1 ? 1 : 2;
  *type = kXgmi;
  return from == to ? kInvalid : kOk;
}

Status rsmi_minmax_bandwidth_get(uint32_t from, uint32_t to, uint64_t* least, uint64_t* most) {
  *least = 50000;
  *most = 200000;
  return (from ^ to) == 1 ? kOk : kInvalid;
}
}
#pragma GCC visibility pop
