#include "tools/bench/modes/route.h"

#include <sstream>

#include "engine/call/outcome.h"

namespace convoy::bench {
namespace {

using engine::Reason;

// The reasons that the benchmark's own calls can meet.
constexpr std::pair<Reason, const char*> kRemedies[] = {
    {Reason::host_memory, "Set CONVOY_HOST=1 if host buffers should take the engine too."},
    {Reason::small, "Lower CONVOY_THRESHOLD, or try larger --sizes."},
    {Reason::no_kernel, "The engine cannot reduce this type. Choose another."},
    {Reason::not_armed, "Set CONVOY_ARM=1, and check that CONVOY_THRESHOLD is not too high."},
    {Reason::network_needs_mpi,
     "Only blocking calls take the engine without UCX. Build Convoy with UCX 1.13 or later, make "
     "libucp.so.0 loadable on every node, and set CONVOY_NETWORK=ucx."},
    {Reason::too_many_ranks, "Run at most 256 ranks on each node."},
    {Reason::no_shared_memory,
     "Raise the System V limits (ipcs -l), and give a node's ranks one IPC namespace, for example "
     "with a container's --ipc=host."},
    {Reason::scratch_cap, "Raise CONVOY_SCRATCH."},
    {Reason::ranks_disagree, "Give all ranks the same arguments."},
    {Reason::mixed_memory, "Give all ranks the same --memory."},
    {Reason::no_kernel_image,
     "Build Convoy for this GPU's architecture (see ./configure --help), or update the driver."},
    {Reason::no_device_scratch,
     "Free some GPU memory (nvidia-smi or rocm-smi shows who holds it), and check that the driver "
     "may export memory to other processes."},
    {Reason::ipc_refused,
     "Let each rank open all of the job's GPUs on its node: choose its GPU with "
     "CUDA_VISIBLE_DEVICES or ROCR_VISIBLE_DEVICES, not with a cgroup (Slurm's --gpus-per-task), "
     "and run a node's ranks in one container. The GPUs must also have peer access to each other."},
    {Reason::no_pinning,
     "Raise the limit on locked memory (ulimit -l), or use a UCX that was built for your GPUs."},
    {Reason::chosen,
     "CONVOY_BACKEND, or a rule in CONVOY_ALGORITHM or CONVOY_TUNING, says mpi. Remove that if it "
     "is not meant."},
    {Reason::flags_off, "Unset CONVOY_DEVICE_FLAGS."},
    {Reason::flags_shared_gpu, "Start at most one rank for each GPU, or run NVIDIA's MPS."},
    {Reason::flags_failed,
     "Convoy's message above has the cause. Check that the GPUs have peer access, and that the "
     "IOMMU and PCIe's ACS let it through."},
    {Reason::flags_no_mailbox, "Free some GPU memory, or raise CONVOY_SCRATCH."},
    {Reason::flags_gaps, ""},
    {Reason::flags_overlap, ""},
    {Reason::flags_limit, ""},
    {Reason::ccl_nonblocking, ""},
    {Reason::ccl_lacks_call, ""},
    {Reason::ccl_lacks_op, ""},
    {Reason::ccl_limit, "Raise CONVOY_BACKEND_LIMIT."},
    {Reason::ccl_memory, "Set CONVOY_BACKEND to the library for this memory, or unset it."},
    {Reason::ccl_shared_gpu, "Start at most one rank for each GPU, or unset CONVOY_BACKEND."},
    {Reason::ccl_unavailable,
     "Put the library that CONVOY_BACKEND names on LD_LIBRARY_PATH on every node; Convoy's message "
     "above has the cause."},
};

}  // namespace

RouteParts::RouteParts(const std::string& words) {
  const size_t colon = words.find(": ");
  if (colon != std::string::npos) reason = words.substr(colon + 2);
  std::string over;
  std::istringstream(words.substr(0, colon)) >> route >> algorithm >> over >> link;
}

std::string remedy_for(const std::string& reason) {
  for (const auto& [known, remedy] : kRemedies) {
    if (reason == describe(known)) return remedy;
  }
  return "The manual's page on limits explains this reason.";
}

}  // namespace convoy::bench
