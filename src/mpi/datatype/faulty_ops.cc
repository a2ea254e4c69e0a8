#include "mpi/datatype/faulty_ops.h"

#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/immortal.h"
#include "gpu/host/host_queue.h"
#include "mpi/datatype/flatten.h"
#include "mpi/datatype/reduction.h"

namespace convoy::mpi {
namespace {

struct Pairing {
  MPI_Datatype type;
  MPI_Op op;
  MPI_User_function* function;
  int size;  // of an element
  MPI_Op stand_in;
};

std::vector<Pairing>& faulty_pairings() { return immortal<std::vector<Pairing>>(); }

// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature
template <size_t kernel>
void apply_kernel(void* in, void* inout, int* count, MPI_Datatype* /*type*/) {
  static const gpu::HostLoop loop = gpu::usable_host_loops().back()[kernel];
  const std::array operands = {static_cast<char*>(in), static_cast<char*>(inout),
                               static_cast<char*>(inout)};
  const std::array<gpu::Format, 3> formats{};
  const uint64_t bytes = uint64_t{traits(static_cast<gpu::Kernel>(kernel)).size} * *count;
  loop({operands.data(), formats.data(), {bytes, 0, 2, 1}, {}});
}

template <size_t... kernel>
MPI_User_function* function_for(gpu::Kernel wanted, std::index_sequence<kernel...> /*all*/) {
  return std::array{apply_kernel<kernel>...}[static_cast<size_t>(wanted)];
}

std::vector<Pairing> integer_pairings() {
  std::vector<Pairing> all;
  for (MPI_Datatype type : std::initializer_list<MPI_Datatype>{
           MPI_CHAR,           MPI_SIGNED_CHAR, MPI_UNSIGNED_CHAR,      MPI_SHORT,
           MPI_UNSIGNED_SHORT, MPI_INT,         MPI_UNSIGNED,           MPI_LONG,
           MPI_UNSIGNED_LONG,  MPI_LONG_LONG,   MPI_UNSIGNED_LONG_LONG, MPI_INT8_T,
           MPI_UINT8_T,        MPI_INT16_T,     MPI_UINT16_T,           MPI_INT32_T,
           MPI_UINT32_T,       MPI_INT64_T,     MPI_UINT64_T,           MPI_AINT,
           MPI_OFFSET,         MPI_COUNT}) {
    const auto size = static_cast<int>(measure(type).size);
    const Element element = element_of(type, MPI_COMBINER_NAMED, size).value();
    for (MPI_Op op : {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX}) {
      const gpu::Kernel kernel = kernel_for(op_of(op).value(), element).value();
      all.push_back(
          {type, op, function_for(kernel, std::make_index_sequence<gpu::kKernels>()), size, {}});
    }
  }
  return all;
}

// The same numbers, in a type that no MPI refuses. A refusal would be fatal, and error handlers
// must be left alone: MPICH falls back on MPI_COMM_WORLD's only if MPI_COMM_SELF's has never been
// set.
MPI_Datatype plain_integer(MPI_Datatype type) {
  if (type == MPI_CHAR) return std::is_signed_v<char> ? MPI_SIGNED_CHAR : MPI_UNSIGNED_CHAR;
  if (type != MPI_AINT && type != MPI_OFFSET && type != MPI_COUNT) return type;
  return measure(type).size == sizeof(int64_t) ? MPI_INT64_T : MPI_INT32_T;
}

// Long enough for the widest vectors, and for a rest.
bool mpi_gets_wrong(Pairing pairing) {
#ifdef OPEN_MPI
  // Its MPI_Reduce_local crashes in a session alone, so there its known fault is taken for granted.
  int has_world = 0;
  PMPI_Initialized(&has_world);
  if (has_world == 0) return pairing.op == MPI_SUM && pairing.size <= 2;
#endif
  pairing.type = plain_integer(pairing.type);
  std::array<uint64_t, 41> in{};
  std::array<uint64_t, 41> by_mpi{};
  for (size_t i = 0; i < in.size(); ++i) {
    in[i] = mix(mix(0, 1), i);
    by_mpi[i] = mix(mix(0, 2), mix(i, i));
  }
  std::array right = by_mpi;
  int count = static_cast<int>(sizeof in) / pairing.size;
  pairing.function(in.data(), right.data(), &count, &pairing.type);
  return real<shim::kReduce_local>(in.data(), by_mpi.data(), count, pairing.type, pairing.op) ==
             MPI_SUCCESS &&
         by_mpi != right;
}

}  // namespace

void find_faulty_ops(const Bootstrap& everyone) {
  std::vector<Pairing> all = integer_pairings();
  std::vector<int64_t> wrong(all.size());
  std::transform(all.begin(), all.end(), wrong.begin(), mpi_gets_wrong);
  // The nodes' CPUs may differ.
  everyone.combine_words(Fold::bit_or, wrong.data(), wrong.size());
  for (size_t i = 0; i < all.size(); ++i) {
    if (wrong[i] == 0) continue;
    check(PMPI_Op_create(all[i].function, 1, &all[i].stand_in), "MPI_Op_create");
    faulty_pairings().push_back(all[i]);
  }
}

void free_stand_in_ops() {
  for (Pairing& pairing : std::exchange(faulty_pairings(), {})) PMPI_Op_free(&pairing.stand_in);
}

bool has_faulty_ops(MPI_Datatype type) {
  return std::any_of(faulty_pairings().begin(), faulty_pairings().end(),
                     [&](const Pairing& pairing) { return pairing.type == type; });
}

MPI_Op sound_op(MPI_Op op, MPI_Datatype type) {
  for (const Pairing& pairing : faulty_pairings()) {
    if (pairing.type == type && pairing.op == op) return pairing.stand_in;
  }
  return op;
}

}  // namespace convoy::mpi
