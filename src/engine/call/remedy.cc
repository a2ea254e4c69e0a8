#include "engine/call/remedy.h"

namespace convoy::engine {
namespace {

constexpr std::pair<Reason, const char*> kRemedies[] = {
    {Reason::host_memory, "Set CONVOY_HOST=1 if host buffers should take the engine too."},
    {Reason::small,
     "Gather the data into fewer, larger calls. For collectives, CONVOY_THRESHOLD sets the limit."},
    {Reason::user_op, "Use a predefined op, which a GPU can apply."},
    {Reason::no_kernel, "Reduce a predefined type that suits the op, and no long double."},
    {Reason::intercommunicator, "Merge its groups with MPI_Intercomm_merge."},
    {Reason::not_armed,
     "Set CONVOY_ARM=1, or call MPI_Barrier on the communicator after its first large collective."},
    {Reason::network_needs_mpi,
     "Only blocking calls take the engine without UCX. Use those; or, if UCX drives the fabric, "
     "build Convoy with it and make libucp.so.0 loadable on every node."},
    {Reason::too_many_ranks, "Run at most 256 ranks on each node."},
    {Reason::no_shared_memory,
     "Raise the System V limits (ipcs -l), and give a node's ranks one IPC namespace, for example "
     "with a container's --ipc=host."},
    {Reason::scratch_cap, "Raise CONVOY_SCRATCH."},
    {Reason::ranks_disagree, "Give all ranks the same arguments."},
    {Reason::mixed_memory, "Keep all of a call's buffers on one GPU, on every rank."},
    {Reason::misaligned, "Align each buffer to the size of its numbers."},
    {Reason::no_kernel_image,
     "Build Convoy for this GPU's architecture (see ./configure --help), or update the driver."},
    {Reason::no_fp64, "Reduce floats, or use a GPU that has fp64."},
    {Reason::no_device_scratch,
     "Free some GPU memory (nvidia-smi or rocm-smi shows who holds it), and check that the driver "
     "may export memory to other processes."},
    {Reason::ipc_refused,
     "Let each rank open all of the job's GPUs on its node: choose its GPU with "
     "CUDA_VISIBLE_DEVICES or ROCR_VISIBLE_DEVICES, not with a cgroup (Slurm's --gpus-per-task), "
     "and run a node's ranks in one container. The GPUs must also have peer access to each other."},
    {Reason::no_peer_access,
     "Choose GPUs that are linked or share a PCIe switch, or set CONVOY_PEER_ACCESS=yes where the "
     "IOMMU is off."},
    {Reason::failed_trial, "Have the IOMMU and PCIe's ACS turned off."},
    {Reason::no_pinning, "Raise the limit on locked memory (ulimit -l)."},
    {Reason::idle_relay, "Add the rule 'pairwise' to CONVOY_ALGORITHM, so that nobody relays."},
    {Reason::unaware_mpi,
     "Files and windows take host memory. Prefer messages or collectives for data on GPUs."},
    {Reason::chosen,
     "CONVOY_BACKEND, or a rule in CONVOY_ALGORITHM or CONVOY_TUNING, says mpi. Remove that if it "
     "is not meant."},
    {Reason::messages_off, "Unset CONVOY_MESSAGES."},
    {Reason::other_node,
     "Messages between nodes stay on GPUs only with a GPU-aware MPI. Place ranks that talk most on "
     "one node, or use a collective."},
    {Reason::buffer_is_reused, "Use MPI_Isend or MPI_Sendrecv, with a buffer for each direction."},
    {Reason::unnumbered_communicator, "Make the communicator with MPI_Comm_dup or MPI_Comm_split."},
    {Reason::early_receive, "Start the GPU before posting any receive."},
    {Reason::no_outbox, "Have fewer large messages pending at once."},
    {Reason::like_another_message, "Give messages that are pending at once different tags."},
    {Reason::receiver_absent, "Post the receive earlier."},
    {Reason::staged_by_sender,
     "Send it from a GPU; if it was, the sender's row says why it was staged."},
    {Reason::flags_off, "Unset CONVOY_DEVICE_FLAGS."},
    {Reason::flags_shared_gpu, "Start at most one rank for each GPU, or run NVIDIA's MPS."},
    {Reason::flags_failed,
     "Convoy's message above has the cause. Check that the GPUs have peer access, and that the "
     "IOMMU and PCIe's ACS let it through."},
    {Reason::flags_no_mailbox, "Free some GPU memory, or raise CONVOY_SCRATCH."},
    {Reason::flags_gaps, ""},
    {Reason::flags_overlap, ""},
    {Reason::flags_limit, ""},
    {Reason::flags_vendor, ""},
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

const char* remedy_for(const std::string& reason) {
  for (const auto& [known, remedy] : kRemedies) {
    if (reason == describe(known)) return remedy;
  }
  return "The manual's page on limits explains this reason.";
}

const char* remedy_for(Reason reason) { return remedy_for(describe(reason)); }

}  // namespace convoy::engine
