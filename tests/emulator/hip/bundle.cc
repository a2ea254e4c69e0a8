#include <elf.h>

#include "tests/emulator/hip/face.h"

namespace emulator::hip {
namespace {

// Each kernel has a descriptor, whose third word is the size of its arguments.
void read_code_object(const char* elf, Signatures& signatures) {
  constexpr int kAbiOfVersion4 = 2;
  const auto header = read_at<Elf64_Ehdr>(elf, 0);
  if (header.e_machine != EM_AMDGPU) violation("a code object is not for an AMD GPU");
  if (elf[EI_ABIVERSION] > kAbiOfVersion4) violation("ROCm 5 cannot read such a code object");
  const auto section = [&](size_t i) {
    return read_at<Elf64_Shdr>(elf, header.e_shoff + i * header.e_shentsize);
  };
  for (size_t i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr table = section(i);
    for (size_t at = table.sh_entsize; table.sh_type == SHT_DYNSYM && at < table.sh_size;
         at += table.sh_entsize) {
      const auto symbol = read_at<Elf64_Sym>(elf, table.sh_offset + at);
      const std::string name = elf + section(table.sh_link).sh_offset + symbol.st_name;
      if (symbol.st_shndx == SHN_UNDEF) violation("a code object needs " + name);
      const size_t suffix = name.rfind(".kd");
      if (suffix == std::string::npos) continue;
      const Elf64_Shdr home = section(symbol.st_shndx);
      signatures[name.substr(0, suffix)] =
          read_at<uint32_t>(elf, home.sh_offset + symbol.st_value - home.sh_addr + 8);
    }
  }
}

}  // namespace

Result read_bundle(const void* image, Signatures& signatures) {
  constexpr std::string_view kMagic = "__CLANG_OFFLOAD_BUNDLE__";
  const auto* bytes = static_cast<const char*>(image);
  if (std::string_view(bytes, kMagic.size()) != kMagic) {
    violation("before ROCm 6.2, a bundle cannot be compressed");
  }
  const std::string wanted = "hipv4-amdgcn-amd-amdhsa--" + machine().profile.target;
  size_t at = kMagic.size() + 8;
  for (auto left = read_at<uint64_t>(bytes, kMagic.size()); left > 0; --left) {
    const std::string_view name(bytes + at + 24, read_at<uint64_t>(bytes, at + 16));
    if (name == wanted) {
      read_code_object(bytes + read_at<uint64_t>(bytes, at), signatures);
      return kSuccess;
    }
    at += 24 + name.size();
  }
  if (rocm() == 5) violation("an early ROCm 5 aborts on a bundle that has nothing for the GPU");
  return kNoBinaryForGpu;
}

}  // namespace emulator::hip
