ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -I$(srcdir) -I$(srcdir)/src -I$(srcdir)/include $(CUDA_CPPFLAGS) $(HWLOC_CFLAGS) \
	$(UCX_CFLAGS)
# No fused multiply-add: a result must not depend on which CPU or GPU computed it.
AM_CXXFLAGS = -Wall -Wextra $(WERROR) -pthread -ffp-contract=off -fvisibility=hidden \
	-fvisibility-inlines-hidden
AM_DEFAULT_SOURCE_EXT = .cc

include_HEADERS = include/convoy.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = packaging/convoy.pc packaging/convoy-aware.pc
awaredir = $(includedir)/convoy-aware
aware_HEADERS = include/convoy-aware/mpi.h
nodist_aware_HEADERS = include/convoy-aware/mpi-ext.h
EXTRA_DIST = README README.md autogen.sh docs examples/cg_kernels.cu examples/enqueue.py \
	examples/reduce.py pyproject.toml python scripts src/mpi/entry/core.map \
	src/base/reasons.def src/base/settings.def src/component/glue.h
CLEANFILES =
dist_man_MANS =
libdir_flag = -DCONVOY_LIBDIR='"$(libdir)"'

# Unless --disable-unity is given, each group of sources is compiled as one file, since their headers
# take longer than they do. So the names in their unnamed namespaces must differ.
unite = $(AM_V_GEN)$(MKDIR_P) $(@D) && printf '\#include "%s"\n' >$@

# The shim, linked as C so that it needs libc alone.

lib_LTLIBRARIES = lib/libconvoy.la
lib_libconvoy_la_SOURCES = src/shim/absent.cc src/shim/binding.cc src/shim/binding.h src/shim/exports.cc \
	src/shim/functions.h
lib_libconvoy_la_CXXFLAGS = $(AM_CXXFLAGS) -fno-exceptions -fno-rtti
lib_libconvoy_la_LIBADD = -ldl -lpthread
lib_libconvoy_la_LINK = $(LIBTOOL) $(AM_V_lt) --tag=CC --mode=link $(CC) $(CFLAGS) $(LDFLAGS) \
	-version-info 0 -no-undefined -o $@

anchordir = $(libdir)
anchor_DATA = lib/convoy-anchor.o
EXTRA_DIST += src/shim/anchor.c
CLEANFILES += $(anchor_DATA)
lib/convoy-anchor.o: src/shim/anchor.c
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(CC) -fPIC -c $< -o $@

# Everything that knows nothing of MPI.

noinst_LTLIBRARIES = lib/libengine.la
engine_sources = \
	coll/algorithm.h coll/builder.cc coll/builder.h coll/cluster.cc coll/cluster.h \
	coll/collective.h coll/cost_model.h coll/costs.h coll/pipeline.h coll/problem.h coll/schedule.h \
	coll/selection.cc coll/selection.h coll/tuning_file.cc coll/tuning_file.h \
	coll/algorithms/algorithms.h coll/algorithms/bcube.cc coll/algorithms/butterfly.cc \
	coll/algorithms/cost_model.cc coll/algorithms/direct.cc coll/algorithms/hierarchical.cc \
	coll/algorithms/hierarchical_alltoall.cc coll/algorithms/hierarchical_gather.cc \
	coll/algorithms/hierarchical_scan.cc coll/algorithms/hierarchical_tree.cc \
	coll/algorithms/onestep.cc coll/algorithms/pairwise.cc coll/algorithms/push.cc \
	coll/algorithms/rails.h coll/algorithms/ring.cc coll/algorithms/scan.cc \
	coll/algorithms/spread.cc coll/algorithms/table.cc coll/algorithms/tree.cc \
	coll/algorithms/twoshot.cc \
	gpu/batcher.cc gpu/batcher.h gpu/context.h gpu/device.cc gpu/device.h gpu/gpu_queue.cc \
	gpu/gpu_queue.h gpu/host_buffer.cc gpu/host_buffer.h gpu/kernel.cc gpu/kernel.h \
	gpu/layout_tables.cc gpu/layout_tables.h gpu/profiler.h gpu/program_stream.cc \
	gpu/program_stream.h gpu/queue.h gpu/vendor.h gpu/vendor_runtime.cc gpu/vendor_runtime.h \
	gpu/wiring.h \
	gpu/ccl/communicator.cc gpu/ccl/communicator.h gpu/ccl/library.cc gpu/ccl/library.h \
	gpu/ccl/sycl_plugin.h gpu/ccl/sycl_queue.cc gpu/ccl/sycl_queue.h \
	gpu/copy/copier.cc gpu/copy/copier.h gpu/copy/copy_queue.cc gpu/copy/copy_queue.h \
	gpu/copy/entry_order.cc gpu/copy/entry_order.h gpu/copy/relay_queue.cc \
	gpu/copy/relay_queue.h gpu/copy/round_trip.cc gpu/copy/round_trip.h \
	gpu/cuda/nvtx.h \
	gpu/discovery/host_ranges.cc gpu/discovery/host_ranges.h gpu/discovery/place.cc \
	gpu/discovery/place.h gpu/discovery/profiler.cc gpu/discovery/runtimes.cc \
	gpu/discovery/runtimes.h \
	gpu/host/host_queue.cc gpu/host/host_queue.h gpu/host/loops.h gpu/host/other_process.cc \
	gpu/host/other_process.h \
	gpu/launch/enqueued_kernel.cc gpu/launch/enqueued_kernel.h gpu/launch/parking_kernel.cc \
	gpu/launch/parking_kernel.h gpu/launch/signal_pad.cc gpu/launch/signal_pad.h \
	gpu/level_zero/api.cc gpu/level_zero/api.h gpu/level_zero/driver.cc gpu/level_zero/driver.h \
	gpu/level_zero/stream.cc gpu/level_zero/stream.h gpu/level_zero/vendor_runtime.cc \
	gpu/level_zero/vendor_runtime.h gpu/level_zero/ze_context.cc gpu/level_zero/ze_context.h \
	gpu/memory/layout.cc gpu/memory/layout.h gpu/memory/managed_ranges.cc \
	gpu/memory/managed_ranges.h gpu/memory/slab_pool.cc gpu/memory/slab_pool.h \
	src/base/bytes.h src/base/error.h src/base/free_ranges.cc src/base/free_ranges.h \
	src/base/function_ref.h src/base/immortal.h src/base/json.cc src/base/json.h \
	src/base/library.cc src/base/library.h src/base/library_watch.cc src/base/library_watch.h \
	src/base/log.cc src/base/log.h src/base/mapping.cc src/base/mapping.h src/base/numbers.h \
	src/base/pool.h src/base/progress_thread.cc src/base/progress_thread.h src/base/reason.cc \
	src/base/reason.h src/base/settings.cc src/base/settings.h src/base/stopwatch.h \
	src/base/waiter.cc src/base/waiter.h src/base/words.cc src/base/words.h \
	src/bootstrap/bootstrap.cc src/bootstrap/bootstrap.h src/bootstrap/form_team.cc \
	src/bootstrap/form_team.h src/bootstrap/network_trial.cc src/bootstrap/network_trial.h \
	src/bootstrap/networks.cc src/bootstrap/networks.h src/bootstrap/placement.cc \
	src/bootstrap/placement.h \
	src/engine/call_queue.cc src/engine/call_queue.h src/engine/engine.cc src/engine/engine.h \
	src/engine/agree/agreement.cc src/engine/agree/agreement.h src/engine/agree/ballot.cc \
	src/engine/agree/ballot.h src/engine/agree/connector.cc src/engine/agree/connector.h \
	src/engine/agree/copy_tuner.cc src/engine/agree/copy_tuner.h src/engine/agree/flag_trial.cc \
	src/engine/agree/flag_trial.h src/engine/agree/gpu_binding.cc \
	src/engine/agree/gpu_binding.h src/engine/agree/peer_buffers.cc \
	src/engine/agree/peer_buffers.h src/engine/agree/peer_leases.cc \
	src/engine/agree/peer_leases.h src/engine/agree/vote_exchange.cc \
	src/engine/agree/vote_exchange.h \
	src/engine/call/options.cc src/engine/call/options.h src/engine/call/outcome.cc \
	src/engine/call/outcome.h src/engine/call/task.h \
	src/engine/enqueue/bounce.cc src/engine/enqueue/bounce.h src/engine/enqueue/enqueuer.cc \
	src/engine/enqueue/enqueuer.h src/engine/enqueue/kept_layouts.cc \
	src/engine/enqueue/kept_layouts.h src/engine/enqueue/launcher.cc \
	src/engine/enqueue/launcher.h src/engine/enqueue/message_proxy.cc \
	src/engine/enqueue/message_proxy.h src/engine/enqueue/own_scratch.cc \
	src/engine/enqueue/own_scratch.h src/engine/enqueue/pending_messages.cc \
	src/engine/enqueue/pending_messages.h src/engine/enqueue/queue_proxy.cc \
	src/engine/enqueue/queue_proxy.h src/engine/enqueue/queued_call.h \
	src/engine/enqueue/watchdog.cc src/engine/enqueue/watchdog.h \
	src/engine/plan/chooser.h src/engine/plan/device_plan_writer.cc \
	src/engine/plan/device_plan_writer.h src/engine/plan/plan.h src/engine/plan/planner.cc \
	src/engine/plan/planner.h \
	src/engine/run/ccl_runner.cc src/engine/run/ccl_runner.h src/engine/run/device_executor.cc \
	src/engine/run/device_executor.h src/engine/run/executor.h src/engine/run/host_executor.cc \
	src/engine/run/host_executor.h src/engine/run/net_transfers.cc \
	src/engine/run/net_transfers.h src/engine/run/proxy.cc src/engine/run/proxy.h \
	src/engine/run/translator.cc src/engine/run/translator.h src/engine/run/workspace.cc \
	src/engine/run/workspace.h \
	src/p2p/connection.cc src/p2p/connection.h src/p2p/descriptor.h src/p2p/descriptor_table.cc \
	src/p2p/descriptor_table.h src/p2p/inbound.cc src/p2p/inbound.h src/p2p/link.cc \
	src/p2p/link.h src/p2p/link_trial.cc src/p2p/link_trial.h src/p2p/local_sending.cc \
	src/p2p/local_sending.h src/p2p/patience.cc src/p2p/patience.h src/p2p/receiving.cc \
	src/p2p/receiving.h src/p2p/remote_sending.cc src/p2p/remote_sending.h \
	src/p2p/rendezvous.cc src/p2p/rendezvous.h src/p2p/send_buffers.cc src/p2p/send_buffers.h \
	src/p2p/transfer.cc src/p2p/transfer.h src/p2p/unmatched_sends.cc src/p2p/unmatched_sends.h \
	src/rma/accumulator.cc src/rma/accumulator.h src/rma/active_messages.cc \
	src/rma/active_messages.h src/rma/byte_ring.h src/rma/copy_queues.h src/rma/mappings.cc \
	src/rma/mappings.h src/rma/message.h src/rma/origin.cc src/rma/origin.h src/rma/target.cc \
	src/rma/target.h src/rma/ticket_lock.h src/rma/update.cc src/rma/update.h src/rma/window.cc \
	src/rma/window.h \
	src/topology/arrangement.cc src/topology/arrangement.h src/topology/cards.cc \
	src/topology/cards.h src/topology/discovery.cc src/topology/discovery.h \
	src/topology/machine.cc src/topology/machine.h src/topology/rings.cc src/topology/rings.h \
	src/transport/node.cc src/transport/node.h src/transport/peers.cc src/transport/peers.h \
	src/transport/team.cc src/transport/team.h \
	src/transport/device/buffer_cache.cc src/transport/device/buffer_cache.h \
	src/transport/device/descriptor_server.cc src/transport/device/descriptor_server.h \
	src/transport/device/device_pool.cc src/transport/device/device_pool.h \
	src/transport/device/export.cc src/transport/device/export.h \
	src/transport/device/peer_slab.cc src/transport/device/peer_slab.h \
	src/transport/host/budget.h src/transport/host/shared_pool.cc \
	src/transport/host/shared_pool.h src/transport/host/shared_segment.cc \
	src/transport/host/shared_segment.h \
	src/transport/network/channel.cc src/transport/network/channel.h \
	src/transport/network/network.h src/transport/network/ucx.cc src/transport/network/ucx.h
engine_parts = coll/united.cc gpu/united.cc src/base/united.cc src/bootstrap/united.cc \
	src/engine/united.cc src/p2p/united.cc src/rma/united.cc src/topology/united.cc \
	src/transport/united.cc
EXTRA_DIST += $(engine_sources)
CLEANFILES += $(engine_parts)
$(engine_parts): Makefile
	$(unite) $(filter $(@D)/%.cc,$(engine_sources) $(optional_sources))
if UNITY
nodist_lib_libengine_la_SOURCES = $(engine_parts)
else
nodist_lib_libengine_la_SOURCES = $(engine_sources) $(optional_sources)
endif
lib_libengine_la_SOURCES = $(kernel_headers)
lib_libengine_la_LIBADD = lib/libbaseline.la $(HWLOC_LIBS) -ldl
kernel_headers = gpu/kernels/amd.h gpu/kernels/combine.h gpu/kernels/copier.h \
	gpu/kernels/enqueued.h gpu/kernels/gaps.h gpu/kernels/halves.h gpu/kernels/mailbox.h \
	gpu/kernels/matcher.h gpu/kernels/message_block.h gpu/kernels/move.h gpu/kernels/shared_launch.h \
	gpu/kernels/nvidia.h gpu/kernels/ops.h gpu/kernels/ll.h gpu/kernels/parameters.h \
	gpu/kernels/parking.h gpu/kernels/device_plan.h gpu/kernels/run.h gpu/kernels/stage.h \
	gpu/kernels/spirv.h gpu/kernels/sweep.h gpu/kernels/team.h gpu/kernels/wide.h

noinst_LTLIBRARIES += lib/libbaseline.la
lib_libbaseline_la_SOURCES = gpu/host/loops.cc
lib_libbaseline_la_CXXFLAGS = $(AM_CXXFLAGS) -DCONVOY_LOOP_TABLE=kBaselineLoops
if X86_64
noinst_LTLIBRARIES += lib/libavx2.la
lib_libavx2_la_SOURCES = gpu/host/loops.cc
lib_libavx2_la_CXXFLAGS = $(AM_CXXFLAGS) -DCONVOY_LOOP_TABLE=kAvx2Loops -mavx2
lib_libengine_la_LIBADD += lib/libavx2.la
endif

# The kernels, stored once for every core and tool.

lib_LTLIBRARIES += lib/libconvoy-kernels.la
lib_libconvoy_kernels_la_SOURCES = gpu/images.cc gpu/images.h
lib_libconvoy_kernels_la_LDFLAGS = -avoid-version
engine_libraries = lib/libengine.la lib/libconvoy-kernels.la
EXTRA_DIST += gpu/kernels/kernels.cu
kernel_sources = gpu/kernels/kernels.cu $(kernel_headers)
compile_kernels = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(1) -I$(srcdir) $< -o $@
images =
cuda_sources = \
	gpu/cuda/cuda_context.cc gpu/cuda/cuda_context.h gpu/cuda/driver.cc gpu/cuda/driver.h \
	gpu/cuda/nvml.cc gpu/cuda/nvml.h gpu/cuda/nvtx.cc gpu/cuda/vendor_runtime.cc \
	gpu/cuda/vendor_runtime.h
hip_sources = \
	gpu/hip/hip_context.cc gpu/hip/hip_context.h gpu/hip/hsa.cc gpu/hip/hsa.h gpu/hip/runtime.cc \
	gpu/hip/runtime.h gpu/hip/smi.cc gpu/hip/smi.h gpu/hip/vendor_runtime.cc \
	gpu/hip/vendor_runtime.h
ucx_sources = src/transport/network/ucx_library.cc src/transport/network/ucx_library.h
EXTRA_DIST += $(cuda_sources) $(hip_sources) $(ucx_sources)
optional_sources =
if HAVE_UCX
optional_sources += $(ucx_sources)
endif
if HAVE_CUDA
optional_sources += $(cuda_sources)
images += gpu/kernels/kernels.fatbin
endif
if HAVE_PORTABLE_PTX
images += gpu/kernels/kernels.ptx
endif
if HAVE_ROCM
optional_sources += $(hip_sources)
images += gpu/kernels/kernels.hipfb
endif
if HAVE_SPIRV
images += gpu/kernels/kernels.spv gpu/kernels/kernels-without-fp64.spv
endif
CLEANFILES += $(images)
gpu/images.lo: $(images)
gpu/kernels/kernels.fatbin: $(kernel_sources)
	$(call compile_kernels,$(NVCC) $(NVCC_FLAGS))
gpu/kernels/kernels.ptx: $(kernel_sources)
	$(call compile_kernels,$(PTX_CXX) $(PTX_FLAGS))
gpu/kernels/kernels.hipfb: $(kernel_sources)
	$(call compile_kernels,$(HIP_CXX) $(HIP_FLAGS))
compile_spirv = $(call compile_kernels,$(SPIRV_CXX) $(SPIRV_FLAGS) $(1)).bc && \
	$(SPIRV_TRANSLATOR) $@.bc -o $@ && rm $@.bc
gpu/kernels/kernels.spv: $(kernel_sources)
	$(call compile_spirv)
gpu/kernels/kernels-without-fp64.spv: $(kernel_sources)
	$(call compile_spirv,-DCONVOY_WITHOUT_FP64)

if HAVE_SYCL
lib_LTLIBRARIES += lib/libconvoy-sycl.la
lib_libconvoy_sycl_la_SOURCES = gpu/ccl/sycl_plugin.cc
lib_libconvoy_sycl_la_CPPFLAGS = -I$(srcdir) $(sycl_cppflags)
lib_libconvoy_sycl_la_LDFLAGS = -module -avoid-version $(sycl_ldflags)
endif
sycl_cppflags = -isystem $(SYCL_ROOT)/include -DSYCL_DISABLE_FSYCL_SYCLHPP_WARNING
sycl_ldflags = -L$(SYCL_ROOT)/lib -R$(SYCL_ROOT)/lib -lsycl

# A core for each family of MPI. It links to no MPI library, but uses the one that the program has.

core_sources = \
	src/mpi/comm/arming_schedule.h src/mpi/comm/call_waiter.cc src/mpi/comm/call_waiter.h \
	src/mpi/comm/ccl_comm.cc src/mpi/comm/ccl_comm.h src/mpi/comm/communicator.cc \
	src/mpi/comm/communicator.h src/mpi/comm/hints.cc src/mpi/comm/hints.h \
	src/mpi/comm/memory_kinds.cc src/mpi/comm/memory_kinds.h src/mpi/comm/queueing.cc \
	src/mpi/comm/queueing.h src/mpi/comm/record.cc src/mpi/comm/record.h \
	src/mpi/comm/refusals.cc src/mpi/comm/refusals.h \
	src/mpi/datatype/datatype.cc src/mpi/datatype/datatype.h src/mpi/datatype/extensions.cc \
	src/mpi/datatype/extensions.h src/mpi/datatype/faulty_ops.cc src/mpi/datatype/faulty_ops.h \
	src/mpi/datatype/flatten.cc src/mpi/datatype/flatten.h src/mpi/datatype/reduction.cc \
	src/mpi/datatype/reduction.h \
	src/mpi/decode/buffer_blocks.cc src/mpi/decode/buffer_blocks.h src/mpi/decode/call.cc \
	src/mpi/decode/call.h src/mpi/decode/make_task.cc src/mpi/decode/make_task.h \
	src/mpi/decode/neighbours.cc src/mpi/decode/neighbours.h \
	src/mpi/diagnostics/advice.cc src/mpi/diagnostics/advice.h \
	src/mpi/diagnostics/argument_check.cc src/mpi/diagnostics/argument_check.h \
	src/mpi/diagnostics/last_route.cc src/mpi/diagnostics/last_route.h \
	src/mpi/diagnostics/report.cc src/mpi/diagnostics/report.h \
	src/mpi/diagnostics/stall_probe.cc src/mpi/diagnostics/stall_probe.h \
	src/mpi/entry/buffer_attach.cc src/mpi/entry/collectives.cc src/mpi/entry/completion.cc \
	src/mpi/entry/constructors.cc src/mpi/entry/core.cc src/mpi/entry/extensions.cc \
	src/mpi/entry/external_packing.cc src/mpi/entry/files.cc src/mpi/entry/generic_entries.h \
	src/mpi/entry/lifecycle.cc src/mpi/entry/lifecycle.h src/mpi/entry/local_calls.cc \
	src/mpi/entry/missing_functions.cc src/mpi/entry/mpich_streams.cc \
	src/mpi/entry/one_sided.cc src/mpi/entry/partitioned.cc src/mpi/entry/point_to_point.cc \
	src/mpi/entry/probes.cc src/mpi/entry/queries.cc src/mpi/entry/serve.h \
	src/mpi/entry/sessions.cc src/mpi/entry/windows.cc \
	src/mpi/matching/addressing.cc src/mpi/matching/addressing.h src/mpi/matching/edge_tags.cc \
	src/mpi/matching/edge_tags.h src/mpi/matching/order_lock.cc src/mpi/matching/order_lock.h \
	src/mpi/matching/posted_receive.cc src/mpi/matching/posted_receive.h \
	src/mpi/matching/round.cc src/mpi/matching/round.h src/mpi/matching/send_count.h \
	src/mpi/message/edge_order.cc src/mpi/message/edge_order.h src/mpi/message/exchange.cc \
	src/mpi/message/exchange.h src/mpi/message/halves.cc src/mpi/message/halves.h \
	src/mpi/message/host_messages.cc src/mpi/message/host_messages.h \
	src/mpi/message/matched_messages.cc src/mpi/message/matched_messages.h \
	src/mpi/message/message.cc src/mpi/message/message.h src/mpi/message/message_request.cc \
	src/mpi/message/message_request.h src/mpi/message/queued_messages.cc \
	src/mpi/message/queued_messages.h \
	src/mpi/pmpi/awareness.cc src/mpi/pmpi/awareness.h src/mpi/pmpi/being_freed.h \
	src/mpi/pmpi/errors.cc src/mpi/pmpi/errors.h src/mpi/pmpi/form.h src/mpi/pmpi/function.h \
	src/mpi/pmpi/generic_call.h src/mpi/pmpi/handle_cache.h src/mpi/pmpi/identity.cc \
	src/mpi/pmpi/identity.h src/mpi/pmpi/mpi_bootstrap.cc src/mpi/pmpi/mpi_bootstrap.h \
	src/mpi/pmpi/real.cc src/mpi/pmpi/real.h \
	src/mpi/request/engine_call.cc src/mpi/request/engine_call.h src/mpi/request/host_array.cc \
	src/mpi/request/host_array.h src/mpi/request/host_requests.cc \
	src/mpi/request/host_requests.h src/mpi/request/operation.h src/mpi/request/orphans.cc \
	src/mpi/request/orphans.h src/mpi/request/queued_request.cc \
	src/mpi/request/queued_request.h src/mpi/request/request.cc src/mpi/request/request.h \
	src/mpi/request/request_array.cc src/mpi/request/request_array.h \
	src/mpi/request/request_table.cc src/mpi/request/request_table.h \
	src/mpi/request/staged_call.cc src/mpi/request/staged_call.h \
	src/mpi/route/host_fast_path.cc src/mpi/route/host_fast_path.h src/mpi/route/router.cc \
	src/mpi/route/router.h \
	src/mpi/staging/attached_buffers.cc src/mpi/staging/attached_buffers.h \
	src/mpi/staging/conversion.cc src/mpi/staging/conversion.h \
	src/mpi/staging/joint_download.cc src/mpi/staging/joint_download.h \
	src/mpi/staging/mirror.cc src/mpi/staging/mirror.h src/mpi/staging/staging.cc \
	src/mpi/staging/staging.h \
	src/mpi/window/access.cc src/mpi/window/access.h src/mpi/window/attachments.cc \
	src/mpi/window/attachments.h src/mpi/window/epochs.cc src/mpi/window/epochs.h \
	src/mpi/window/exposed_memory.cc src/mpi/window/exposed_memory.h src/mpi/window/region.h \
	src/mpi/window/shadow.cc src/mpi/window/shadow.h src/mpi/window/staged_access.cc \
	src/mpi/window/staged_access.h src/mpi/window/synchronisation.cc \
	src/mpi/window/synchronisation.h src/mpi/window/update.cc src/mpi/window/update.h \
	src/mpi/window/window.cc src/mpi/window/window.h \
	src/mpi/world/handshake.cc src/mpi/world/handshake.h src/mpi/world/introductions.cc \
	src/mpi/world/introductions.h src/mpi/world/mpi_network.cc src/mpi/world/mpi_network.h \
	src/mpi/world/world.cc src/mpi/world/world.h
EXTRA_DIST += $(core_sources)
CLEANFILES += src/mpi/united.cc
src/mpi/united.cc: Makefile
	$(unite) $(filter %.cc,$(core_sources))
if UNITY
core_units = src/mpi/united.cc
else
core_units = $(core_sources)
endif
# The run path is for the kernels and the plug-in.
core_ldflags = -module -avoid-version -Wl,-rpath,'$$ORIGIN' \
	-Wl,--version-script=$(srcdir)/src/mpi/entry/core.map

lib_LTLIBRARIES += lib/libconvoy-abi.la
lib_libconvoy_abi_la_SOURCES = src/mpi/standard_abi/functions.h src/mpi/standard_abi/mpi.h
nodist_lib_libconvoy_abi_la_SOURCES = $(core_units)
lib_libconvoy_abi_la_CPPFLAGS = -I$(srcdir)/src/mpi/standard_abi $(AM_CPPFLAGS)
lib_libconvoy_abi_la_LDFLAGS = $(core_ldflags)
lib_libconvoy_abi_la_LIBADD = $(engine_libraries)
if HAVE_OPENMPI
lib_LTLIBRARIES += lib/libconvoy-openmpi.la
lib_libconvoy_openmpi_la_SOURCES =
nodist_lib_libconvoy_openmpi_la_SOURCES = $(core_units)
lib_libconvoy_openmpi_la_CPPFLAGS = $(AM_CPPFLAGS) $(OPENMPI_CPPFLAGS)
lib_libconvoy_openmpi_la_LDFLAGS = $(core_ldflags)
lib_libconvoy_openmpi_la_LIBADD = $(engine_libraries)
endif
if HAVE_MPICH
lib_LTLIBRARIES += lib/libconvoy-mpich.la
lib_libconvoy_mpich_la_SOURCES =
nodist_lib_libconvoy_mpich_la_SOURCES = $(core_units)
lib_libconvoy_mpich_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPICH_CPPFLAGS)
lib_libconvoy_mpich_la_LDFLAGS = $(core_ldflags)
lib_libconvoy_mpich_la_LIBADD = $(engine_libraries)
endif

if HAVE_COMPONENT
componentdir = $(libdir)/openmpi
component_LTLIBRARIES = lib/mca_coll_convoy.la
lib_mca_coll_convoy_la_SOURCES = src/component/component.c src/component/component.h \
	src/component/glue.h src/component/module.c src/component/request.c
version_part = $(word $(1),$(subst ., ,$(PACKAGE_VERSION)))
lib_mca_coll_convoy_la_CPPFLAGS = -I$(srcdir)/src $(COMPONENT_CPPFLAGS) $(OPENMPI_CPPFLAGS) \
	$(libdir_flag) -DCONVOY_VERSION='"$(PACKAGE_VERSION)"' -DCONVOY_MAJOR=$(call version_part,1) \
	-DCONVOY_MINOR=$(call version_part,2) -DCONVOY_PATCH=$(call version_part,3)
lib_mca_coll_convoy_la_CFLAGS = -std=gnu11 -Wall -Wextra $(WERROR) -fvisibility=hidden
lib_mca_coll_convoy_la_LDFLAGS = -module -avoid-version
lib_mca_coll_convoy_la_LIBADD = $(OPENMPI_LIBS) -ldl -lpthread
component_moduledir = $(datadir)/modulefiles/convoy-component
component_module_DATA = modules/convoy-component/$(PACKAGE_VERSION)
endif

# Environment modules, the CMake package, the compiler wrappers, and man pages.

moduledir = $(datadir)/modulefiles/convoy
module_DATA = modules/convoy/$(PACKAGE_VERSION)
EXTRA_DIST += src/component/missing/ompi/mpi/fortran/base/fint_2_int.h
cmakedir = $(libdir)/cmake/Convoy
cmake_DATA = packaging/ConvoyConfig.cmake packaging/ConvoyConfigVersion.cmake
EXTRA_DIST += packaging/convoy.in packaging/convoy-component.in $(cmake_DATA:=.in) man/convoy.7.in \
	man/settings.awk
CLEANFILES += modules/*/$(PACKAGE_VERSION) $(cmake_DATA) man/convoy.7
fill_in = $(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's|@version[@]|$(PACKAGE_VERSION)|g' \
	$(foreach name,prefix bindir libdir includedir mandir,-e 's|@$(name)[@]|$($(name))|g') $< >$@
modules/%/$(PACKAGE_VERSION): packaging/%.in Makefile
	$(fill_in)
packaging/%.cmake: packaging/%.cmake.in Makefile
	$(fill_in)

bin_SCRIPTS = bin/convoy-mpicc bin/convoy-mpicxx bin/convoy-mpifort
EXTRA_DIST += packaging/convoy-wrapper.in
CLEANFILES += $(bin_SCRIPTS)
from_bindir = $$(realpath -ms --relative-to='$(bindir)' '$(1)')
$(bin_SCRIPTS): bin/convoy-%: packaging/convoy-wrapper.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's|@wrapper[@]|$*|g' \
	  -e "s|@WRAPPER[@]|$$(echo $* | tr a-z A-Z)|g" \
	  -e "s|@bin_to_include[@]|$(call from_bindir,$(includedir))|" \
	  -e "s|@bin_to_lib[@]|$(call from_bindir,$(libdir))|" $< >$@ && chmod +x $@

dist_man_MANS += man/convoy-mpicc.1 man/convoy-info.1 man/convoy-run.1 man/convoy.3
man_MANS = man/convoy.7
dist_doc_DATA = README.md
manualdir = $(docdir)/docs
manual_DATA = $(wildcard $(srcdir)/docs/*.*)
internalsdir = $(manualdir)/internals
internals_DATA = $(wildcard $(srcdir)/docs/internals/*)
man/convoy.7: man/settings.awk src/base/settings.def man/convoy.7.in
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(AWK) -f $^ >$@

# Programs.

noinst_LTLIBRARIES += lib/libtools.la
lib_libtools_la_SOURCES = src/tools/arguments.cc src/tools/arguments.h coll/scenario.cc \
	coll/scenario.h
lib_libtools_la_LIBADD = lib/libengine.la

bin_PROGRAMS = bin/convoy-info bin/convoy-run
bin_convoy_run_SOURCES = src/tools/run/main.cc src/tools/run/nearest.cc src/tools/run/nearest.h \
	gpu/no_images.cc
bin_convoy_run_CPPFLAGS = $(AM_CPPFLAGS) $(libdir_flag)
bin_convoy_run_LDADD = lib/libtools.la
bin_convoy_info_SOURCES = \
	src/tools/info/explain.cc src/tools/info/explain.h src/tools/info/main.cc \
	src/tools/info/picture.cc src/tools/info/picture.h
bin_convoy_info_LDADD = lib/libtools.la lib/libconvoy-kernels.la
# So that an installation may be moved.
tool_ldflags = -Wl,-rpath,'$$ORIGIN/../$(notdir $(libdir))'
bin_convoy_info_LDFLAGS = $(tool_ldflags)

include src/tools/bench/bench.mk

noinst_PROGRAMS = bin/host-work bin/primitives bin/stencil bin/train bin/waitall-cost
bin_primitives_SOURCES = benchmarks/primitives.cc
bin_primitives_LDADD = tests/lib/librig.la $(engine_libraries)
bin_waitall_cost_SOURCES = benchmarks/waitall_cost.cc gpu/no_images.cc
bin_waitall_cost_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
bin_waitall_cost_LDADD = lib/libengine.la $(MPI_LIBS)
bin_host_work_SOURCES = benchmarks/host_work.cc
bin_host_work_LDADD = tests/lib/librig.la $(engine_libraries)
bin_train_SOURCES = examples/train.cc examples/example.h
bin_train_CPPFLAGS = $(MPI_CPPFLAGS)
bin_train_LDADD = $(MPI_LIBS)
if HAVE_CUDA
# By file name and without a run path: at run time it gets whichever libcuda.so.1 the loader finds.
bin_train_CPPFLAGS += $(CUDA_CPPFLAGS) -DWITH_CUDA
bin_train_LDADD += tests/lib/.libs/libcuda.so
bin_train_DEPENDENCIES = tests/lib/libcuda.la
bin_stencil_DEPENDENCIES = tests/lib/libcuda.la
noinst_PROGRAMS += bin/cg bin/enqueue
bin_cg_SOURCES = examples/cg.cc examples/cg.h examples/example.h
bin_cg_CPPFLAGS = $(bin_train_CPPFLAGS)
bin_cg_LDADD = $(bin_train_LDADD)
bin_cg_DEPENDENCIES = tests/lib/libcuda.la
CLEANFILES += examples/cg_kernels.fatbin
examples/bin_cg-cg.$(OBJEXT): examples/cg_kernels.fatbin
examples/cg_kernels.fatbin: examples/cg_kernels.cu examples/cg.h
	$(call compile_kernels,$(NVCC) $(NVCC_FLAGS))
bin_enqueue_SOURCES = examples/enqueue.c
bin_enqueue_CPPFLAGS = $(bin_train_CPPFLAGS)
bin_enqueue_LDADD = $(bin_train_LDADD)
bin_enqueue_DEPENDENCIES = tests/lib/libcuda.la
endif
bin_stencil_SOURCES = examples/stencil.cc examples/example.h
bin_stencil_CPPFLAGS = $(bin_train_CPPFLAGS)
bin_stencil_LDADD = $(bin_train_LDADD)
if HAVE_ZE_HEADER
noinst_PROGRAMS += bin/train-ze bin/stencil-ze
bin_train_ze_SOURCES = $(bin_train_SOURCES)
bin_train_ze_CPPFLAGS = $(MPI_CPPFLAGS) -DWITH_LEVEL_ZERO
bin_train_ze_LDADD = $(MPI_LIBS) -lze_loader
bin_stencil_ze_SOURCES = $(bin_stencil_SOURCES)
bin_stencil_ze_CPPFLAGS = $(bin_train_ze_CPPFLAGS)
bin_stencil_ze_LDADD = $(bin_train_ze_LDADD)
endif

include tests/tests.mk
