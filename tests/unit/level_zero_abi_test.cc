// Holds Convoy's declarations of Level Zero to the header that is installed.
#include <gtest/gtest.h>
#include <level_zero/ze_api.h>

#include <cstddef>

#include "gpu/level_zero/api.h"
#include "tests/unit/same_abi.h"

namespace convoy::gpu::ze {
namespace {

#define CONVOY_COMPARE_ZE(call, ...) \
  EXPECT_TRUE(same_abi(Api{}.call, decltype(&::call){})) << #call;

TEST(LevelZeroHeader, HasTheFunctionsThatConvoyDeclares){
    CONVOY_ZE_CALLS(CONVOY_COMPARE_ZE) CONVOY_ZE_OPTIONAL_CALLS(CONVOY_COMPARE_ZE)}
#define SAME_STRUCT(Ours, theirs, TYPE)             \
  EXPECT_EQ(sizeof(Ours), sizeof(ze_##theirs##_t)); \
  EXPECT_EQ((Ours()).header.type, ZE_STRUCTURE_TYPE_##TYPE)
#define SAME_PLACE(Ours, our, theirs, their) \
  EXPECT_EQ(offsetof(Ours, our), offsetof(ze_##theirs##_t, their))

TEST(LevelZeroHeader, HasTheStructuresThatConvoyDeclares) {
  SAME_STRUCT(DeviceProperties, device_properties, DEVICE_PROPERTIES);
  SAME_PLACE(DeviceProperties, kind, device_properties, type);
  SAME_PLACE(DeviceProperties, vendor, device_properties, vendorId);
  SAME_PLACE(DeviceProperties, uuid, device_properties, uuid);
  SAME_PLACE(DeviceProperties, name, device_properties, name);
  SAME_STRUCT(ModuleProperties, device_module_properties, DEVICE_MODULE_PROPERTIES);
  SAME_PLACE(ModuleProperties, flags, device_module_properties, flags);
  SAME_STRUCT(QueueGroupProperties, command_queue_group_properties, COMMAND_QUEUE_GROUP_PROPERTIES);
  SAME_PLACE(QueueGroupProperties, flags, command_queue_group_properties, flags);
  SAME_STRUCT(PciProperties, pci_ext_properties, PCI_EXT_PROPERTIES);
  SAME_PLACE(PciProperties, domain, pci_ext_properties, address.domain);
  SAME_PLACE(PciProperties, bus, pci_ext_properties, address.bus);
  SAME_PLACE(PciProperties, device, pci_ext_properties, address.device);
  SAME_STRUCT(EdgeProperties, fabric_edge_exp_properties, FABRIC_EDGE_EXP_PROPERTIES);
  SAME_PLACE(EdgeProperties, model, fabric_edge_exp_properties, model);
  SAME_STRUCT(AllocationProperties, memory_allocation_properties, MEMORY_ALLOCATION_PROPERTIES);
  SAME_PLACE(AllocationProperties, kind, memory_allocation_properties, type);
  SAME_STRUCT(ContextDescription, context_desc, CONTEXT_DESC);
  SAME_STRUCT(QueueDescription, command_queue_desc, COMMAND_QUEUE_DESC);
  SAME_PLACE(QueueDescription, group, command_queue_desc, ordinal);
  SAME_PLACE(QueueDescription, mode, command_queue_desc, mode);
  SAME_PLACE(QueueDescription, priority, command_queue_desc, priority);
  SAME_STRUCT(EventPoolDescription, event_pool_desc, EVENT_POOL_DESC);
  SAME_PLACE(EventPoolDescription, flags, event_pool_desc, flags);
  SAME_PLACE(EventPoolDescription, count, event_pool_desc, count);
  SAME_STRUCT(EventDescription, event_desc, EVENT_DESC);
  SAME_PLACE(EventDescription, index, event_desc, index);
  SAME_PLACE(EventDescription, signal, event_desc, signal);
  SAME_PLACE(EventDescription, wait, event_desc, wait);
  SAME_STRUCT(DeviceMemoryDescription, device_mem_alloc_desc, DEVICE_MEM_ALLOC_DESC);
  SAME_PLACE(DeviceMemoryDescription, flags, device_mem_alloc_desc, flags);
  SAME_STRUCT(HostMemoryDescription, host_mem_alloc_desc, HOST_MEM_ALLOC_DESC);
  SAME_STRUCT(ModuleDescription, module_desc, MODULE_DESC);
  SAME_PLACE(ModuleDescription, bytes, module_desc, inputSize);
  SAME_PLACE(ModuleDescription, image, module_desc, pInputModule);
  SAME_PLACE(ModuleDescription, options, module_desc, pBuildFlags);
  SAME_STRUCT(KernelDescription, kernel_desc, KERNEL_DESC);
  SAME_PLACE(KernelDescription, name, kernel_desc, pKernelName);
  EXPECT_EQ(sizeof(ExtensionProperties), sizeof(ze_driver_extension_properties_t));
#ifdef ZE_EXTERNAL_MEMORY_MAPPING_EXT_NAME
  SAME_STRUCT(SystemMemoryDescription, external_memmap_sysmem_ext_desc,
              EXTERNAL_MEMMAP_SYSMEM_EXT_DESC);
  SAME_PLACE(SystemMemoryDescription, address, external_memmap_sysmem_ext_desc, pSystemMemory);
  EXPECT_STREQ(SystemMemoryDescription::kExtension, ZE_EXTERNAL_MEMORY_MAPPING_EXT_NAME);
#endif
}

TEST(LevelZeroHeader, HasTheNumbersThatConvoyDeclares) {
  EXPECT_EQ(kNotReady, ZE_RESULT_NOT_READY);
  EXPECT_EQ(kDeviceLost, ZE_RESULT_ERROR_DEVICE_LOST);
  EXPECT_EQ(kUnsupported, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
  EXPECT_EQ(kInvalidArgument, ZE_RESULT_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(DeviceProperties::kGpu, ZE_DEVICE_TYPE_GPU);
  EXPECT_EQ(ModuleProperties::kFp64, ZE_DEVICE_MODULE_FLAG_FP64);
  EXPECT_EQ(QueueGroupProperties::kCompute, ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE);
  EXPECT_EQ(int{AllocationProperties::host}, ZE_MEMORY_TYPE_HOST);
  EXPECT_EQ(int{AllocationProperties::device}, ZE_MEMORY_TYPE_DEVICE);
  EXPECT_EQ(int{AllocationProperties::shared}, ZE_MEMORY_TYPE_SHARED);
  EXPECT_EQ(QueueDescription::kAsynchronous, ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
  EXPECT_EQ(QueueDescription::kHighPriority, ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH);
  EXPECT_EQ(EventPoolDescription::kHostVisible, ZE_EVENT_POOL_FLAG_HOST_VISIBLE);
  EXPECT_EQ(EventDescription::kHostScope, ZE_EVENT_SCOPE_FLAG_HOST);
  EXPECT_EQ(kUncached, ZE_DEVICE_MEM_ALLOC_FLAG_BIAS_UNCACHED);
  EXPECT_EQ(kUncached, ZE_IPC_MEMORY_FLAG_BIAS_UNCACHED);
  EXPECT_EQ(kReachesHostAndDevice,
            ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE);
  EXPECT_EQ(kReachesShared, ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED);
}

}  // namespace
}  // namespace convoy::gpu::ze
