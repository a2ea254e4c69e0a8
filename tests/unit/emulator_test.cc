// The emulator must catch the mistakes that a real GPU would punish only now and then.
#include <cuda.h>
#include <gmock/gmock.h>

#include <cstring>
#include <future>

#include "gpu/cuda/driver.h"
#include "gpu/images.h"
#include "gpu/kernels/parameters.h"
#include "tests/emulator/control.h"

namespace {

using convoy::gpu::CombineBatch;

class EmulatorDeathTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(cuInit(0), CUDA_SUCCESS);
    ASSERT_EQ(cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);
    ASSERT_EQ(cuCtxSetCurrent(context), CUDA_SUCCESS);
    ASSERT_EQ(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), CUDA_SUCCESS);
    ASSERT_EQ(cuMemAlloc(&memory, 256), CUDA_SUCCESS);
    ASSERT_EQ(
        cuModuleLoadData(&module, convoy::gpu::kernel_images(convoy::gpu::Vendor::cuda)[0].data()),
        CUDA_SUCCESS);
    ASSERT_EQ(cuModuleGetFunction(&add, module, "convoy_combine"), CUDA_SUCCESS);
  }
  void TearDown() override { cuDevicePrimaryCtxRelease(0); }

  // Doubles the number at one offset into another.
  CUresult run_kernel(size_t from, size_t to) {
    CombineBatch batch{};
    batch.count = 1;
    batch.kernel = convoy::gpu::Kernel::sum_f64;
    batch.pieces[0] = {sizeof(double), 0, 2, 1};
    batch.operands[0] = batch.operands[1] = reinterpret_cast<char*>(memory + from);
    batch.operands[2] = reinterpret_cast<char*>(memory + to);
    void* parameter = &batch;
    return cuLaunchKernel(add, 1, 1, 1, convoy::gpu::kThreadsPerBlock, 1, 1, 0, stream, &parameter,
                          nullptr);
  }

  double read(size_t offset) const {
    double value = 0;
    EXPECT_EQ(cuMemcpyDtoH(&value, memory + offset, sizeof value), CUDA_SUCCESS);
    return value;
  }

  // A fault is sticky, so it gets a process of its own.
  void expect_fault(size_t from, size_t to, CUresult error, const char* message) {
    EXPECT_EXIT(
        {
          run_kernel(from, to);
          const bool stuck =
              cuStreamSynchronize(stream) == error && cuMemAlloc(&memory, 8) == error;
          _exit(stuck ? 0 : 1);
        },
        testing::ExitedWithCode(0), message);
  }

  CUcontext context = nullptr;
  CUstream stream = nullptr;
  CUdeviceptr memory = 0;
  CUmodule module = nullptr;
  CUfunction add = nullptr;
  const std::array<double, 2> start = {21, 0};
};

TEST_F(EmulatorDeathTest, ShowsAMissingWaitForAKernel) {
  cuMemcpyHtoD(memory, start.data(), sizeof start);
  cuCtxSynchronize();
  ASSERT_EQ(run_kernel(0, 8), CUDA_SUCCESS);
  EXPECT_EQ(read(8), 0);
  cuStreamSynchronize(stream);
  EXPECT_EQ(read(8), 42);
}

TEST_F(EmulatorDeathTest, ShowsAMissingWaitForTheDefaultStream) {
  cuMemcpyHtoD(memory, start.data(), sizeof start);
  run_kernel(0, 16);
  CUevent event = nullptr;
  cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
  cuEventRecord(event, CU_STREAM_LEGACY);
  EXPECT_EQ(cuEventQuery(event), CUDA_ERROR_NOT_READY);
  cuStreamWaitEvent(stream, event, 0);
  run_kernel(0, 24);
  cuStreamSynchronize(stream);
  EXPECT_NE(read(16), 42);
  EXPECT_EQ(read(24), 42);
}

TEST_F(EmulatorDeathTest, FaultsWhenTheHostReadsDeviceMemory) {
  EXPECT_DEATH(std::printf("%d", *reinterpret_cast<volatile char*>(memory)), "");
}

TEST_F(EmulatorDeathTest, FaultsOnAMisalignedAccess) {
  expect_fault(4, 16, CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned access");
}

TEST_F(EmulatorDeathTest, FaultsOnAnOverrun) {
  expect_fault(0, 256, CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal access");
}

TEST_F(EmulatorDeathTest, RefusesHandlesFromBeforeAReset) {
  cuDevicePrimaryCtxReset(0);
  EXPECT_EQ(cuStreamSynchronize(stream), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  cuDevicePrimaryCtxRetain(&context, 0);
  EXPECT_DEATH(cuStreamDestroy(stream), "after it was destroyed or reset");
  cuDevicePrimaryCtxRelease(0);
}

TEST_F(EmulatorDeathTest, RefusesWhatTheDriverRefuses) {
  CUfunction function = nullptr;
  EXPECT_EQ(cuModuleGetFunction(&function, module, "convoy_sum_f128"), CUDA_ERROR_NOT_FOUND);
  CUipcMemHandle handle{};
  CUdeviceptr block = 0;
  EXPECT_DEATH(cuIpcGetMemHandle(&handle, memory), "no multiple of 2 MiB");
  cuMemAlloc(&block, 2 << 20);
  ASSERT_EQ(cuIpcGetMemHandle(&handle, block), CUDA_SUCCESS);
  EXPECT_EQ(cuIpcOpenMemHandle(&block, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS),
            CUDA_ERROR_INVALID_CONTEXT);
  cuCtxSetCurrent(nullptr);
  EXPECT_EQ(cuMemAlloc(&block, 8), CUDA_ERROR_INVALID_CONTEXT);
}

TEST_F(EmulatorDeathTest, RefusesToFreeWhatAPeerHasOpen) {
  CUdeviceptr block = 0;
  CUipcMemHandle handle{};
  cuMemAlloc(&block, 2 << 20);
  cuIpcGetMemHandle(&handle, block);
  CUdeviceptr opened = 0;
  EXPECT_EXIT(_exit(cuIpcOpenMemHandle(&opened, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)),
              testing::ExitedWithCode(0), "");
  EXPECT_DEATH(cuMemFree(block), "while another process has it open");
}

TEST_F(EmulatorDeathTest, ComparesParametersWithTheImage) {
  CUfunction function = nullptr;
  ASSERT_EQ(
      cuModuleLoadData(&module, ".version 7.0 .target sm_60 .entry convoy_move(.param .b8 p[8])"),
      CUDA_SUCCESS);
  EXPECT_DEATH(cuModuleGetFunction(&function, module, "convoy_move"), "takes other parameters");
}

TEST(CudaErrors, AreFaultsIfTheyEndTheContext) {
  using convoy::gpu::cuda::is_sticky;
  for (const CUresult fault :
       {CUDA_ERROR_ILLEGAL_ADDRESS, CUDA_ERROR_LAUNCH_TIMEOUT, CUDA_ERROR_ASSERT,
        CUDA_ERROR_MISALIGNED_ADDRESS, CUDA_ERROR_LAUNCH_FAILED}) {
    EXPECT_TRUE(is_sticky(fault)) << fault;
  }
  for (const CUresult refusal :
       {CUDA_ERROR_OUT_OF_MEMORY, CUDA_ERROR_CONTEXT_IS_DESTROYED, CUDA_ERROR_TOO_MANY_PEERS}) {
    EXPECT_FALSE(is_sticky(refusal)) << refusal;
  }
}

TEST_F(EmulatorDeathTest, ReplaysWhatItHasCaptured) {
  const double one = 1;
  ASSERT_EQ(cuMemcpyHtoD(memory, &one, sizeof one), CUDA_SUCCESS);
  CUgraph graph = nullptr;
  CUgraphExec replay = nullptr;
  ASSERT_EQ(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
  ASSERT_EQ(run_kernel(0, 0), CUDA_SUCCESS);
  ASSERT_EQ(cuStreamEndCapture(stream, &graph), CUDA_SUCCESS);
  ASSERT_EQ(cuCtxSynchronize(), CUDA_SUCCESS);
  EXPECT_EQ(read(0), 1);
  ASSERT_EQ(cuGraphInstantiateWithFlags(&replay, graph, 0), CUDA_SUCCESS);
  for (int i = 0; i < 3; ++i) ASSERT_EQ(cuGraphLaunch(replay, stream), CUDA_SUCCESS);
  ASSERT_EQ(cuStreamSynchronize(stream), CUDA_SUCCESS);
  EXPECT_EQ(read(0), 8);
}

TEST_F(EmulatorDeathTest, RunsAHostFunctionInEachReplay) {
  int calls = 0;
  CUgraph graph = nullptr;
  CUgraphExec replay = nullptr;
  ASSERT_EQ(cuStreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_GLOBAL),
            CUDA_SUCCESS);
  ASSERT_EQ(cuLaunchHostFunc(
                CU_STREAM_PER_THREAD, [](void* count) { ++*static_cast<int*>(count); }, &calls),
            CUDA_SUCCESS);
  ASSERT_EQ(cuStreamEndCapture(CU_STREAM_PER_THREAD, &graph), CUDA_SUCCESS);
  ASSERT_EQ(cuGraphInstantiateWithFlags(&replay, graph, 0), CUDA_SUCCESS);
  for (int i = 0; i < 3; ++i) ASSERT_EQ(cuGraphLaunch(replay, stream), CUDA_SUCCESS);
  ASSERT_EQ(cuStreamSynchronize(stream), CUDA_SUCCESS);
  EXPECT_EQ(calls, 3);
  EXPECT_DEATH((cuLaunchHostFunc(
                    stream, [](void*) { cuCtxSynchronize(); }, nullptr),
                cuStreamSynchronize(stream)),
               "a host function must not call the driver");
}

TEST_F(EmulatorDeathTest, RefusesWhatACaptureForbids) {
  CUstream blocking = nullptr;
  CUevent earlier = nullptr;
  CUevent captured = nullptr;
  ASSERT_EQ(cuStreamCreate(&blocking, 0), CUDA_SUCCESS);
  for (CUevent* event : {&earlier, &captured}) ASSERT_EQ(cuEventCreate(event, 0), CUDA_SUCCESS);
  ASSERT_EQ(cuEventRecord(earlier, stream), CUDA_SUCCESS);
  const auto expect = [&](CUresult result, CUresult at_end, const std::function<CUresult()>& call) {
    CUgraph graph = nullptr;
    ASSERT_EQ(cuStreamBeginCapture(blocking, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
    ASSERT_EQ(cuEventRecord(captured, blocking), CUDA_SUCCESS);
    EXPECT_EQ(call(), result);
    EXPECT_EQ(cuStreamEndCapture(blocking, &graph), at_end);
  };
  const CUresult unsupported = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  const CUresult invalid = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  expect(unsupported, invalid, [&] { return cuMemAlloc(&memory, 8); });
  expect(unsupported, invalid, [&] { return cuStreamSynchronize(blocking); });
  expect(unsupported, invalid, [&] { return cuStreamQuery(blocking); });
  expect(unsupported, invalid, cuCtxSynchronize);
  expect(CUDA_ERROR_CAPTURED_EVENT, invalid, [&] { return cuEventQuery(captured); });
  expect(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, invalid,
         [&] { return cuStreamWaitEvent(blocking, earlier, 0); });
  expect(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, invalid,
         [&] { return cuEventRecord(earlier, CU_STREAM_LEGACY); });
  expect(CUDA_SUCCESS, CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
         [&] { return cuStreamWaitEvent(stream, captured, 0); });
  const auto in_another_thread = [](const std::function<CUresult()>& call) {
    CUcontext current = nullptr;
    cuCtxGetCurrent(&current);
    return std::async(std::launch::async, [&] { return cuCtxSetCurrent(current), call(); }).get();
  };
  CUgraph other = nullptr;
  CUgraphExec replay = nullptr;
  expect(unsupported, invalid,
         [&] { return in_another_thread([&] { return cuMemAlloc(&memory, 8); }); });
  expect(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, CUDA_SUCCESS,
         [&] { return in_another_thread([&] { return cuStreamEndCapture(blocking, &other); }); });
  ASSERT_EQ(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL), CUDA_SUCCESS);
  EXPECT_EQ(in_another_thread([&] { return cuMemAlloc(&memory, 8); }), CUDA_SUCCESS);
  ASSERT_EQ(cuStreamEndCapture(stream, &other), CUDA_SUCCESS);
  ASSERT_EQ(cuGraphInstantiateWithFlags(&replay, other, 0), CUDA_SUCCESS);
  expect(unsupported, invalid, [&] { return cuGraphLaunch(replay, blocking); });
  expect(CUDA_SUCCESS, CUDA_SUCCESS, [&] {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    cuThreadExchangeStreamCaptureMode(&mode);
    const CUresult result = cuMemAlloc(&memory, 8);
    cuThreadExchangeStreamCaptureMode(&mode);
    return result;
  });
}

}  // namespace
