#include "tests/emulator/cuda/image.h"

#include <elf.h>

#include <cstring>
#include <string_view>

#include "tests/emulator/machine.h"

namespace emulator::cuda {
namespace {

long number_after(std::string_view ptx, std::string_view key, size_t from = 0) {
  const size_t found = ptx.find(key, from);
  return found == std::string_view::npos ? -1 : std::strtol(&ptx[found + key.size()], nullptr, 10);
}

CUresult read_ptx(std::string_view ptx, Signatures& signatures) {
  const Profile& profile = machine().profile;
  const long version = number_after(ptx, ".version ");
  if (version < 0) return CUDA_ERROR_INVALID_IMAGE;
  // CUDA 11 brought PTX 7, and so on.
  if (version > profile.driver - 4) return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  if (number_after(ptx, ".target sm_") > profile.architecture) return CUDA_ERROR_NO_BINARY_FOR_GPU;
  constexpr std::string_view kEntry = ".entry ";
  for (size_t entry = ptx.find(kEntry); entry != std::string_view::npos;
       entry = ptx.find(kEntry, entry)) {
    entry += kEntry.size();
    const std::string name(ptx.substr(entry, ptx.find('(', entry) - entry));
    const std::string_view parameters = ptx.substr(entry, ptx.find(')', entry) - entry);
    if (parameters.find(',') != std::string_view::npos) violation(name + " has several parameters");
    signatures[name] = number_after(parameters, "[");
  }
  return CUDA_SUCCESS;
}

// Each kernel has a section of records: a format, an attribute, and a value or a length.
void read_cubin(const char* elf, Signatures& signatures) {
  constexpr std::string_view kPrefix = ".nv.info.";
  constexpr char kSizedFormat = 4;
  constexpr char kParameterSize = 0x19;
  const auto header = read_at<Elf64_Ehdr>(elf, 0);
  const auto section = [&](size_t i) {
    return read_at<Elf64_Shdr>(elf, header.e_shoff + i * header.e_shentsize);
  };
  for (size_t i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr info = section(i);
    const std::string name = elf + section(header.e_shstrndx).sh_offset + info.sh_name;
    if (name.rfind(kPrefix, 0) != 0) continue;
    for (size_t record = info.sh_offset; record < info.sh_offset + info.sh_size;) {
      const auto value = read_at<uint16_t>(elf, record + 2);
      if (elf[record + 1] == kParameterSize) signatures[name.substr(kPrefix.size())] = value;
      record += 4 + (elf[record] == kSizedFormat ? value : 0);
    }
  }
}

bool cubin_runs(const char* elf, int architecture) {
  const Profile& profile = machine().profile;
  constexpr int kAbiOfCuda13 = 8;
  return architecture / 10 == profile.architecture / 10 && architecture <= profile.architecture &&
         (elf[EI_ABIVERSION] < kAbiOfCuda13 || profile.driver >= 13);
}

}  // namespace

CUresult read_image(const void* image, Signatures& signatures) {
  constexpr uint32_t kFatbinMagic = 0xba55ed50;
  constexpr uint16_t kPtxKind = 1;
  const auto* bytes = static_cast<const char*>(image);
  if (read_at<uint32_t>(bytes, 0) != kFatbinMagic) return read_ptx(bytes, signatures);

  std::string_view ptx;
  const char* entry = bytes + read_at<uint16_t>(bytes, 6);
  for (const char* end = entry + read_at<uint64_t>(bytes, 8); entry < end;) {
    const char* payload = entry + read_at<uint32_t>(entry, 4);
    const auto size = read_at<uint64_t>(entry, 8);
    if (read_at<uint32_t>(entry, 16) != 0)
      violation("older drivers cannot read a compressed fatbin");
    if (read_at<uint16_t>(entry, 0) == kPtxKind) {
      ptx = {payload, size};
    } else if (cubin_runs(payload, read_at<int>(entry, 28))) {
      read_cubin(payload, signatures);
      return CUDA_SUCCESS;
    }
    entry = payload + size;
  }
  return ptx.empty() ? CUDA_ERROR_NO_BINARY_FOR_GPU : read_ptx(ptx, signatures);
}

}  // namespace emulator::cuda
