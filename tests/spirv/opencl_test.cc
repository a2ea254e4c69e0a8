// Runs the shipped SPIR-V on a CPU's OpenCL, whose kernels take plain host addresses, and holds it
// to the host's loops. scripts/check-intel provides one.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <gtest/gtest.h>

#include "gpu/host/host_queue.h"
#include "gpu/images.h"
#include "gpu/layout_tables.h"
#include "tests/rig/kernel_cases.h"

namespace convoy::gpu {
namespace {

// The parameter says whether the image has fp64.
class Spirv : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    ASSERT_EQ(clGetPlatformIDs(1, &platform, nullptr), CL_SUCCESS);
    ASSERT_EQ(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr), CL_SUCCESS);
    context_ = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    queue_ = clCreateCommandQueueWithProperties(context_, device, nullptr, nullptr);
    const Image image = kernel_images(Vendor::level_zero).at(GetParam() ? 0 : 1);
    program_ = clCreateProgramWithIL(context_, image.data(), image.size(), nullptr);
    ASSERT_EQ(clBuildProgram(program_, 1, &device, "", nullptr, nullptr), CL_SUCCESS);
  }

  template <class Batch>
  void launch(Entry entry, Batch& batch) {
    cl_kernel kernel = clCreateKernel(program_, kEntrySymbols[static_cast<size_t>(entry)], nullptr);
    cl_mem copy = clCreateBuffer(context_, CL_MEM_COPY_HOST_PTR, sizeof batch, &batch, nullptr);
    ASSERT_EQ(clSetKernelArg(kernel, 0, sizeof(cl_mem), static_cast<void*>(&copy)), CL_SUCCESS);
    const size_t block = kThreadsPerBlock;
    const size_t grid = 2 * block;
    ASSERT_EQ(
        clEnqueueNDRangeKernel(queue_, kernel, 1, nullptr, &grid, &block, 0, nullptr, nullptr),
        CL_SUCCESS);
    ASSERT_EQ(clFinish(queue_), CL_SUCCESS);
    clReleaseMemObject(copy);
    clReleaseKernel(kernel);
  }

 private:
  cl_context context_ = nullptr;
  cl_command_queue queue_ = nullptr;
  cl_program program_ = nullptr;
};

TEST_P(Spirv, CombinesAsTheHostDoes) {
  const std::vector<char> start = rig::random_bytes(rig::kCombinedBytes);
  for (int k = 0; k < kKernels; ++k) {
    const KernelTraits& kernel = traits(static_cast<Kernel>(k));
    if (kernel.needs_fp64 && !GetParam()) continue;
    for (int variant = 0; variant < rig::kCombineVariants; ++variant) {
      std::vector<char> on_host = start;
      std::vector<char> on_device = start;
      const Work work = rig::combine_case(static_cast<Kernel>(k), variant, on_device.data());
      CombineBatch batch{{work.pieces[0]}, {}, {}, work.scaling, 1, work.kernel};
      if (!GetParam()) narrow_scaling(batch);
      for (size_t i = 0; i < work.operands.size(); ++i) {
        batch.formats[i] = work.operands[i].format;
        batch.operands[i] = work.operands[i].address;
      }
      HostQueue().run(rig::combine_case(work.kernel, variant, on_host.data()));
      ASSERT_NO_FATAL_FAILURE(launch(Entry::combine, batch));
      ASSERT_TRUE(on_host != start);
      ASSERT_TRUE(on_device == on_host) << kernel.name << ", variant " << variant;
    }
  }
}

TEST_P(Spirv, MovesAsTheHostDoes) {
  for (const uint64_t grain : {1, 2, 4, 8, 16}) {
    const std::shared_ptr<const Layout> layout = rig::layout_with_gaps(grain);
    const uint64_t bytes = 700 * 3 * grain;
    std::vector<char> source = rig::random_bytes(4 * bytes);
    std::vector<char> on_host(bytes);
    std::vector<char> on_device(bytes);
    const Operand from{source.data(), layout.get(), grain};
    Work work;
    work.add_copy({on_host.data()}, from, bytes - grain);
    HostQueue().run(work);
    const std::vector<char> table = LayoutTables::bytes_of(*layout);
    MoveBatch batch{{{{on_device.data(), nullptr, nullptr, 0},
                      LayoutTables::end_with(from, table.data()),
                      bytes - grain,
                      grain}},
                    1};
    ASSERT_NO_FATAL_FAILURE(launch(Entry::move, batch));
    ASSERT_TRUE(on_host != std::vector<char>(bytes));
    ASSERT_TRUE(on_device == on_host) << grain;
  }
}

INSTANTIATE_TEST_SUITE_P(WithFp64OrWithout, Spirv, testing::Bool());

}  // namespace
}  // namespace convoy::gpu
