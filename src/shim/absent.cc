// A program such as mpi4py takes a function for usable if its symbol is there, and else has a way
// of its own. So where the MPI lacks one that Convoy cannot stand in for, the shim's must be null.
//
// The MPI may be loaded long after the shim, so that takes an indirect function (an ifunc), whose
// resolver runs when the symbol is looked up. But glibc prints a warning, on every rank, about
// each library that binds to one at start-up, as MPICH's Fortran bindings may. So these symbols
// start as plain functions, and turn indirect once start-up is over. Where the system does not
// allow that, they stay plain: the function then seems to exist, and a call of it gives an MPI
// error.
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include <cstring>
#include <string_view>
#include <utility>

#include "shim/binding.h"

namespace convoy::shim {
namespace {

using Symbol = ElfW(Sym);

// As dlsym would find it in this object alone. A resolver cannot use the loader, which is at work.
Symbol* find_definition(const dl_phdr_info& object, const char* name) {
  uintptr_t tables[3] = {};  // the symbols, their names, and the GNU hash table
  for (const ElfW(Phdr)* part = object.dlpi_phdr; part != object.dlpi_phdr + object.dlpi_phnum;
       ++part) {
    if (part->p_type != PT_DYNAMIC) continue;
    for (auto* entry = reinterpret_cast<const ElfW(Dyn)*>(object.dlpi_addr + part->p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      // The loader has made them absolute, unless the section is read-only.
      const uintptr_t value = entry->d_un.d_ptr;
      const uintptr_t address = value < object.dlpi_addr ? object.dlpi_addr + value : value;
      if (entry->d_tag == DT_SYMTAB) tables[0] = address;
      if (entry->d_tag == DT_STRTAB) tables[1] = address;
      if (entry->d_tag == DT_GNU_HASH) tables[2] = address;
    }
  }
  if (tables[2] == 0) return nullptr;
  uint32_t hash = 5381;
  for (const char letter : std::string_view(name))
    hash = 33 * hash + static_cast<unsigned char>(letter);
  const auto* header = reinterpret_cast<const uint32_t*>(tables[2]);
  const uint32_t* buckets = header + 4 + header[2] * (sizeof(uintptr_t) / sizeof(uint32_t));
  const uint32_t* chains = buckets + header[0];
  for (uint32_t index = buckets[hash % header[0]]; index != 0; ++index) {
    Symbol* symbol = reinterpret_cast<Symbol*>(tables[0]) + index;
    if (symbol->st_shndx != SHN_UNDEF &&
        std::strcmp(reinterpret_cast<const char*>(tables[1] + symbol->st_name), name) == 0) {
      return symbol;
    }
    if ((chains[index - header[1]] & 1U) != 0) break;
  }
  return nullptr;
}

constexpr bool has(int function, std::string_view part) {
  return std::string_view(kProfilingNames[function]).find(part) != std::string_view::npos;
}
constexpr bool is_persistent_collective(int function) {
  return kBcast <= function && function <= kXBarrier_init && has(function, "_init");
}

// Those that MPI 3.1 lacks, unless an older function can do their work.
constexpr bool may_be_absent(int function) {
  return is_persistent_collective(function) || has(function, "Isendrecv") ||
         has(function, "get_status_") || has(function, "from_group") || has(function, "ession") ||
         has(function, "tach_buffer") || (kPsend_init <= function && function <= kParrived) ||
         function >= kXStream_create;
}

// If the MPI has any, Convoy serves the large-count form and the other name too.
bool has_some_form(const dl_phdr_info& mpi, int function) {
  const auto defines = [&](int which) {
    return find_definition(mpi, kProfilingNames[which]) != nullptr;
  };
  if (is_persistent_collective(function)) return defines(kBcast_init) || defines(kXBcast_init);
  return defines(has(function, "Isendrecv") ? kIsendrecv : function);
}

uintptr_t plain_entries[2][kFunctions];

template <int function, int profiling>
uintptr_t resolve() {
  const auto judge = [](dl_phdr_info* object, size_t, void*) {
    return find_definition(*object, kLandmark) == nullptr ? 0
           : has_some_form(*object, function)             ? 1
                                                          : -1;
  };
  return dl_iterate_phdr(judge, nullptr) < 0 ? 0 : plain_entries[profiling][function];
}

// The dynamic symbols lie in the first segment.
bool protect_symbols(const dl_phdr_info& shim, bool writable) {
  const ElfW(Phdr)* first = shim.dlpi_phdr;
  while (first->p_type != PT_LOAD) ++first;
  const int access =
      PROT_READ | ((first->p_flags & PF_X) != 0 ? PROT_EXEC : 0) | (writable ? PROT_WRITE : 0);
  return (first->p_flags & PF_W) == 0 &&
         mprotect(reinterpret_cast<void*>(shim.dlpi_addr + first->p_vaddr), first->p_memsz,
                  access) == 0;
}

// Returns false if the symbol is not as the linker should have made it, or if the loader, which is
// asked once, takes the resolver for the function.
template <int function, int profiling>
bool make_indirect([[maybe_unused]] const dl_phdr_info& shim, [[maybe_unused]] bool& is_proven) {
  if constexpr (may_be_absent(function)) {
    const char* name = kProfilingNames[function] + 1 - profiling;
    Symbol* symbol = find_definition(shim, name);
    if (symbol == nullptr || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) return false;
    const Symbol plain = *symbol;
    const auto resolver = reinterpret_cast<uintptr_t>(resolve<function, profiling>);
    plain_entries[profiling][function] = shim.dlpi_addr + symbol->st_value;
    symbol->st_value = resolver - shim.dlpi_addr;
    symbol->st_info = ELF64_ST_INFO(STB_GLOBAL, STT_GNU_IFUNC);
    is_proven = is_proven || reinterpret_cast<uintptr_t>(dlsym(RTLD_DEFAULT, name)) != resolver;
    if (!is_proven) *symbol = plain;
    return is_proven;
  }
  return true;
}

template <int... function>
void make_all_indirect(const dl_phdr_info& shim, std::integer_sequence<int, function...> /*all*/) {
  if (!protect_symbols(shim, true)) return;
  bool is_proven = false;
  for (const auto make : {make_indirect<function, 0>..., make_indirect<function, 1>...}) {
    if (!make(shim, is_proven)) break;
  }
  protect_symbols(shim, false);
}

__attribute__((constructor)) void hide_absent_functions() {
  Dl_info own{};
  dladdr(plain_entries, &own);
  dl_phdr_info shim{};
  shim.dlpi_addr = reinterpret_cast<uintptr_t>(own.dli_fbase);
  const auto visit = [](dl_phdr_info* object, size_t, void* wanted) {
    auto& found = *static_cast<dl_phdr_info*>(wanted);
    if (object->dlpi_addr != found.dlpi_addr || find_definition(*object, "MPI_Init") == nullptr)
      return 0;
    found.dlpi_phdr = object->dlpi_phdr;
    found.dlpi_phnum = object->dlpi_phnum;
    return 1;
  };
  if (dl_iterate_phdr(visit, &shim) != 0)
    make_all_indirect(shim, std::make_integer_sequence<int, kFunctions>());
}

}  // namespace
}  // namespace convoy::shim
