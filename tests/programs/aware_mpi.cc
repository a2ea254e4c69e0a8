// Makes Open MPI say that it is GPU-aware. With TEST_AWARENESS=off, it is as conda-forge's Open MPI
// 4: built so, and switched off. With TEST_AWARENESS=ucx, it has no word on ROCm, and sends through
// UCX; TEST_COMPONENT_VERSION then gives that component a layout that Convoy does not know.
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <string_view>

namespace {

bool is_asked_for(std::string_view mode) {
  const char* asked = std::getenv("TEST_AWARENESS");
  return asked != nullptr && asked == mode;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int MPIX_Query_cuda_support() {
  if (auto* is_on = static_cast<bool*>(dlsym(RTLD_DEFAULT, "opal_cuda_support"))) {
    *is_on = !is_asked_for("off");
  }
  return 1;
}

int MPIX_Query_rocm_support() {
  if (!is_asked_for("ucx")) return is_asked_for("off") ? 0 : 1;
  auto* component = static_cast<char*>(dlsym(RTLD_DEFAULT, "mca_pml_base_selected_component"));
  std::memcpy(memmem(component, 200, "ob1", 4), "ucx", 4);
  if (const char* version = std::getenv("TEST_COMPONENT_VERSION"))
    *reinterpret_cast<int*>(component) = std::atoi(version);
  return 0;
}
}
#pragma GCC visibility pop
