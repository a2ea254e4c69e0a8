// The driver, its devices and their links, and contexts.
#include <dlfcn.h>

#include <deque>
#include <set>
#include <sstream>

#include "base/immortal.h"
#include "gpu/level_zero/api.h"
#include "tests/emulator/level_zero/face.h"

namespace emulator {
namespace {
thread_local Context* worked_on = nullptr;
}

Context* current_context() { return worked_on; }

namespace ze {
namespace {

struct Devices {
  std::deque<Device> all;
  std::vector<Device*> roots;
};

// The mask counts what the hierarchy makes a device, and its order means nothing.
std::set<int> visible_tiles(bool composite) {
  const char* mask = std::getenv("ZE_AFFINITY_MASK");
  std::set<int> tiles;
  std::istringstream entries(mask != nullptr ? mask : "");
  for (std::string entry; std::getline(entries, entry, ',');) {
    int device = 0;
    int tile = 0;
    const bool names_tile = std::sscanf(entry.c_str(), "%d.%d", &device, &tile) == 2;
    tiles.insert(composite ? 2 * device + tile : device);
    if (composite && !names_tile) tiles.insert(2 * device + 1);
  }
  for (int gpu = 0; gpu < machine().profile.gpus && entries.str().empty(); ++gpu) tiles.insert(gpu);
  return tiles;
}

ze_result_t init(ze_init_flags_t /*flags*/) {
  if (driver().initialised) return ZE_RESULT_SUCCESS;
  const char* hierarchy = std::getenv("ZE_FLAT_DEVICE_HIERARCHY");
  const bool composite = hierarchy != nullptr && std::string_view(hierarchy) == "COMPOSITE";
  std::string list;
  for (const int tile : visible_tiles(composite)) list += std::to_string(tile) + ",";
  if (machine().profile.refuses("init") || start_driver(list.c_str()) != kSuccess)
    return ZE_RESULT_ERROR_UNINITIALIZED;
  auto& [all, roots] = convoy::immortal<Devices>();
  for (const std::unique_ptr<Context>& context : driver().primaries) {
    Device* tile = &all.emplace_back(Device{context.get(), false});
    if (composite && !roots.empty() && roots.back()->context->gpu / 2 == context->gpu / 2) {
      roots.back() = &all.emplace_back(Device{roots.back()->context, true, {roots.back(), tile}});
    } else {
      roots.push_back(tile);
    }
  }
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_drivers(uint32_t* count, ze_driver_handle_t* drivers) {
  if (!driver().initialised) return ZE_RESULT_ERROR_UNINITIALIZED;
  // Recent loaders look into a handle for tables.
  static std::array<void*, 8> only{};
  return give_list(count, drivers, std::vector<void*>{only.data()});
}

ze_result_t get_extensions(ze_driver_handle_t, uint32_t* count,
                           ze_driver_extension_properties_t* places) {
  std::vector<ze_driver_extension_properties_t> all(has_mode("old-driver") ? 0 : 1);
  for (auto& one : all) std::strcpy(one.name, convoy::gpu::ze::SystemMemoryDescription::kExtension);
  return give_list(count, places, all);
}

ze_result_t get_properties(ze_device_handle_t handle, ze_device_properties_t* properties) {
  const Device& device = as_device(handle);
  properties->type = ZE_DEVICE_TYPE_GPU;
  properties->vendorId = 0x8086;
  properties->uuid = {};
  properties->uuid.id[8] = bus_of(device.context->gpu / 2);
  properties->uuid.id[15] = device.spans_tiles ? 0 : 1 + device.context->gpu % 2;
  std::strcpy(properties->name, "Emulated Intel GPU");
  return ZE_RESULT_SUCCESS;
}

// Links join only tiles of the same number.
ze_result_t get_edges(ze_fabric_vertex_handle_t one, ze_fabric_vertex_handle_t other,
                      uint32_t* count, ze_fabric_edge_handle_t* edges) {
  const int first = reinterpret_cast<Device*>(one)->context->gpu;
  const int second = reinterpret_cast<Device*>(other)->context->gpu;
  std::vector<const char*> models;
  if (first / 2 == second / 2) models.push_back("MDFI");
  if (first % 2 == second % 2) models.push_back("XeLink");
  return give_list(count, edges, models);
}

}  // namespace

void work_on(Context& context) {
  context.activate();
  worked_on = &context;
}

ze_result_t translate(Result result) {
  if (sticky_error() != kSuccess) return ZE_RESULT_ERROR_DEVICE_LOST;
  if (result == kOutOfMemory) return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  if (result == kNotSupported) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  return result == kSuccess ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

}  // namespace ze
}  // namespace emulator

using namespace emulator;      // NOLINT(google-build-using-namespace)
using namespace emulator::ze;  // NOLINT(google-build-using-namespace)

ze_result_t zeGetGlobalProcAddrTable(ze_api_version_t version, ze_global_dditable_t* table) {
  table->pfnInit = kLocked<init>;
  // The header is too old for zeInitDrivers, which comes next.
  using InitDrivers = ze_result_t (*)(uint32_t*, ze_driver_handle_t*, void*);
  if (version >= ZE_MAKE_VERSION(1, 10)) {
    *reinterpret_cast<InitDrivers*>(table + 1) = [](uint32_t* count, ze_driver_handle_t* drivers,
                                                    void*) {
      const ze_result_t result = kLocked<init>(0);
      return result != ZE_RESULT_SUCCESS ? result : get_drivers(count, drivers);
    };
  }
  return ZE_RESULT_SUCCESS;
}

EMULATOR_ZE_TABLE(Driver, driver) {
  table->pfnGet = get_drivers;
  table->pfnGetExtensionProperties = get_extensions;
  table->pfnGetProperties = [](ze_driver_handle_t, ze_driver_properties_t*) {
    return ZE_RESULT_SUCCESS;
  };
  return ZE_RESULT_SUCCESS;
}

EMULATOR_ZE_TABLE(Device, device) {
  table->pfnGet = [](ze_driver_handle_t, uint32_t* count, ze_device_handle_t* devices) {
    return give_list(count, devices, convoy::immortal<Devices>().roots);
  };
  table->pfnGetSubDevices = [](ze_device_handle_t device, uint32_t* count,
                               ze_device_handle_t* tiles) {
    return give_list(count, tiles, as_device(device).tiles);
  };
  table->pfnGetProperties = get_properties;
  table->pfnGetModuleProperties = [](ze_device_handle_t,
                                     ze_device_module_properties_t* properties) {
    properties->flags = has_mode("no-fp64") ? 0 : ZE_DEVICE_MODULE_FLAG_FP64;
    return ZE_RESULT_SUCCESS;
  };
  // The first group only copies.
  table->pfnGetCommandQueueGroupProperties = [](ze_device_handle_t, uint32_t* count,
                                                ze_command_queue_group_properties_t* groups) {
    std::vector<ze_command_queue_group_properties_t> both(2);
    both[0].flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
    both[1].flags = both[0].flags | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
    return give_list(count, groups, both);
  };
  table->pfnPciGetPropertiesExt = [](ze_device_handle_t device,
                                     ze_pci_ext_properties_t* properties) {
    properties->address = {0, static_cast<uint32_t>(bus_of(as_device(device).context->gpu / 2)), 0,
                           0};
    return ZE_RESULT_SUCCESS;
  };
  return ZE_RESULT_SUCCESS;
}

EMULATOR_ZE_TABLE(DeviceExp, device_exp) {
  table->pfnGetFabricVertexExp = [](ze_device_handle_t device, ze_fabric_vertex_handle_t* vertex) {
    *untyped(vertex) = device;
    return ZE_RESULT_SUCCESS;
  };
  return ZE_RESULT_SUCCESS;
}

EMULATOR_ZE_TABLE(FabricEdgeExp, fabric_edge_exp) {
  table->pfnGetExp = get_edges;
  table->pfnGetPropertiesExp = [](ze_fabric_edge_handle_t edge,
                                  ze_fabric_edge_exp_properties_t* properties) {
    std::strcpy(properties->model, reinterpret_cast<const char*>(edge));
    return ZE_RESULT_SUCCESS;
  };
  return ZE_RESULT_SUCCESS;
}

EMULATOR_ZE_TABLE(Context, context) {
  table->pfnCreate = [](ze_driver_handle_t, const ze_context_desc_t*,
                        ze_context_handle_t* context) {
    const std::lock_guard lock(machine().mutex);
    *untyped(context) = reinterpret_cast<void*>(next_handle());
    return ZE_RESULT_SUCCESS;
  };
  table->pfnDestroy = [](ze_context_handle_t) { return ZE_RESULT_SUCCESS; };
  return ZE_RESULT_SUCCESS;
}

// The loader insists on these.
#define EMULATOR_EMPTY(table)                                                                 \
  __attribute__((visibility("default"))) int empty_##table() __asm__(#table "ProcAddrTable"); \
  int empty_##table() { return 0; }

// clang-format off
EMULATOR_EMPTY(zeGetCommandQueue) EMULATOR_EMPTY(zeGetFence)
EMULATOR_EMPTY(zeGetImage) EMULATOR_EMPTY(zeGetModuleBuildLog)
EMULATOR_EMPTY(zeGetPhysicalMem) EMULATOR_EMPTY(zeGetSampler)
EMULATOR_EMPTY(zeGetVirtualMem) EMULATOR_EMPTY(zetGetCommandList)
EMULATOR_EMPTY(zetGetContext) EMULATOR_EMPTY(zetGetDebug)
EMULATOR_EMPTY(zetGetDevice) EMULATOR_EMPTY(zetGetKernel)
EMULATOR_EMPTY(zetGetMetric) EMULATOR_EMPTY(zetGetMetricGroup)
EMULATOR_EMPTY(zetGetMetricQuery) EMULATOR_EMPTY(zetGetMetricQueryPool)
EMULATOR_EMPTY(zetGetMetricStreamer) EMULATOR_EMPTY(zetGetModule)
EMULATOR_EMPTY(zetGetTracerExp) EMULATOR_EMPTY(zesGetDevice)
EMULATOR_EMPTY(zesGetDiagnostics) EMULATOR_EMPTY(zesGetDriver)
EMULATOR_EMPTY(zesGetEngine) EMULATOR_EMPTY(zesGetFabricPort)
EMULATOR_EMPTY(zesGetFan) EMULATOR_EMPTY(zesGetFirmware)
EMULATOR_EMPTY(zesGetFrequency) EMULATOR_EMPTY(zesGetLed)
EMULATOR_EMPTY(zesGetMemory) EMULATOR_EMPTY(zesGetPerformanceFactor)
EMULATOR_EMPTY(zesGetPower) EMULATOR_EMPTY(zesGetPsu)
EMULATOR_EMPTY(zesGetRas) EMULATOR_EMPTY(zesGetScheduler)
EMULATOR_EMPTY(zesGetStandby) EMULATOR_EMPTY(zesGetTemperature)
    // clang-format on
