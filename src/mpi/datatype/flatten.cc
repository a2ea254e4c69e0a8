#include "mpi/datatype/flatten.h"

#include <deque>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "base/error.h"
#include "mpi/datatype/extensions.h"
#include "mpi/datatype/reduction.h"
#include "mpi/pmpi/real.h"

#if MPI_VERSION >= 4
// Null where the program runs on an older MPI of the same family.
#pragma weak PMPI_Type_get_envelope_c
#pragma weak PMPI_Type_get_contents_c
#endif

namespace convoy::mpi {
namespace {

using gpu::LayoutBuilder;
using gpu::LayoutNode;

struct TypeEnvelope {
  MPI_Count integers = 0;
  MPI_Count addresses = 0;
  MPI_Count large_counts = 0;
  MPI_Count types = 0;
  int combiner = MPI_COMBINER_NAMED;
};

TypeEnvelope envelope_of(MPI_Datatype type) {
  TypeEnvelope e;
#if MPI_VERSION >= 4
  if (PMPI_Type_get_envelope_c != nullptr) {
    check(PMPI_Type_get_envelope_c(type, &e.integers, &e.addresses, &e.large_counts, &e.types,
                                   &e.combiner),
          "MPI_Type_get_envelope_c");
    return e;
  }
#endif
  int integers = 0;
  int addresses = 0;
  int types = 0;
  check(PMPI_Type_get_envelope(type, &integers, &addresses, &types, &e.combiner),
        "MPI_Type_get_envelope");
  return {integers, addresses, 0, types, e.combiner};
}

// The arguments of the constructor that made a derived type.
class Contents {
 public:
  Contents(MPI_Datatype type, const TypeEnvelope& e) : types(e.types, MPI_DATATYPE_NULL) {
    std::vector<int> integers(e.integers);
    std::vector<MPI_Aint> addresses(e.addresses);
    std::vector<MPI_Count> large(e.large_counts);
#if MPI_VERSION >= 4
    if (!large.empty()) {
      check(PMPI_Type_get_contents_c(type, e.integers, e.addresses, e.large_counts, e.types,
                                     integers.data(), addresses.data(), large.data(), types.data()),
            "MPI_Type_get_contents_c");
    }
#endif
    if (large.empty()) {
      check(PMPI_Type_get_contents(type, static_cast<int>(e.integers),
                                   static_cast<int>(e.addresses), static_cast<int>(e.types),
                                   integers.data(), addresses.data(), types.data()),
            "MPI_Type_get_contents");
    }
    numbers.assign(integers.begin(), integers.end());
    const int before_large = e.combiner == MPI_COMBINER_SUBARRAY ? 1
                             : e.combiner == MPI_COMBINER_DARRAY ? 3
                                                                 : 0;
    numbers.insert(numbers.begin() + before_large, large.begin(), large.end());
    numbers.insert(numbers.end(), addresses.begin(), addresses.end());
  }

  ~Contents() {
    for (MPI_Datatype& type : types) {
      if (!is_predefined(combiner_of(type))) real<shim::kType_free>(&type);
    }
  }
  Contents(const Contents&) = delete;
  Contents& operator=(const Contents&) = delete;

  std::vector<int64_t> numbers;  // in the order in which the constructor takes them
  std::vector<MPI_Datatype> types;
};

// Works a value out for a type from those of the types that it is made of, without recursion.
//   basic(type, envelope)                       gives it, or nothing if the type must be opened
//   derived(type, combiner, contents, values)   has a value for each of the contents' types
template <class Value, class Basic, class Derived>
Value fold(MPI_Datatype root, const Basic& basic, const Derived& derived) {
  struct Open {
    Open(MPI_Datatype handle, const TypeEnvelope& e)
        : type(handle), combiner(e.combiner), contents(handle, e) {}

    MPI_Datatype type;
    int combiner;
    Contents contents;
    std::vector<Value> values;
    std::map<MPI_Datatype, size_t> first_place;  // a struct may name one type many times
  };
  std::deque<Open> open;
  for (MPI_Datatype next = root;;) {
    const TypeEnvelope envelope = envelope_of(next);
    std::optional<Value> value = basic(next, envelope);
    if (!value) open.emplace_back(next, envelope);
    for (next = MPI_DATATYPE_NULL; next == MPI_DATATYPE_NULL;) {
      if (open.empty()) return *value;
      Open& top = open.back();
      if (value) top.values.push_back(*std::exchange(value, std::nullopt));
      if (top.values.size() == top.contents.types.size()) {
        value = derived(top.type, top.combiner, top.contents, top.values);
        open.pop_back();
        continue;
      }
      const auto [place, is_new] =
          top.first_place.emplace(top.contents.types[top.values.size()], top.values.size());
      if (is_new) {
        next = place->first;
      } else {
        value = top.values[place->second];
      }
    }
  }
}

struct Flat {
  LayoutNode node;
  int64_t extent;
};

class Flattener {
 public:
  Flat flatten(MPI_Datatype root) {
    return fold<Flat>(
        root,
        [&](MPI_Datatype type, const TypeEnvelope& envelope) -> std::optional<Flat> {
          const Measures measures = measure(type);
          if (measures.size == 0) return Flat{LayoutBuilder::run(0), measures.extent};
          if (!is_predefined(envelope.combiner)) return std::nullopt;
          return Flat{predefined(measures), measures.extent};
        },
        [&](MPI_Datatype type, int combiner, const Contents& contents,
            const std::vector<Flat>& parts) {
          return Flat{derived(combiner, contents.numbers, parts), measure(type).extent};
        });
  }

  LayoutBuilder builder;

 private:
  LayoutNode predefined(const Measures& measures) {
    if (measures.span.end == static_cast<int64_t>(measures.size)) {
      return LayoutBuilder::run(measures.size);
    }
    // Only a value paired with an int has a gap inside.
    return builder.sequence({LayoutBuilder::run(measures.size - sizeof(int)),
                             LayoutBuilder::shift(LayoutBuilder::run(sizeof(int)),
                                                  measures.span.end - int64_t{sizeof(int)})});
  }

  LayoutNode block(const Flat& inner, int64_t length, int64_t offset = 0) {
    return LayoutBuilder::shift(builder.repeat(inner.node, length, inner.extent), offset);
  }

  LayoutNode derived(int combiner, const std::vector<int64_t>& n, const std::vector<Flat>& parts) {
    if (combiner == MPI_COMBINER_STRUCT || combiner == MPI_COMBINER_HINDEXED ||
        combiner == MPI_COMBINER_HINDEXED_BLOCK) {
      builder.note_addresses();
    }
    if (combiner == MPI_COMBINER_STRUCT) return structure(parts, n);
    const Flat& inner = parts[0];
    switch (combiner) {
      case MPI_COMBINER_DUP:
      case MPI_COMBINER_RESIZED:
        return inner.node;
      case MPI_COMBINER_CONTIGUOUS:
        return block(inner, n[0]);
      case MPI_COMBINER_VECTOR:
        return builder.repeat(block(inner, n[1]), n[0], n[2] * inner.extent);
      case MPI_COMBINER_HVECTOR:
        return builder.repeat(block(inner, n[1]), n[0], n[2]);
      case MPI_COMBINER_INDEXED:
        return indexed(inner, n, true, inner.extent);
      case MPI_COMBINER_HINDEXED:
        return indexed(inner, n, true, 1);
      case MPI_COMBINER_INDEXED_BLOCK:
        return indexed(inner, n, false, inner.extent);
      case MPI_COMBINER_HINDEXED_BLOCK:
        return indexed(inner, n, false, 1);
      case MPI_COMBINER_SUBARRAY:
        return subarray(inner, n);
      case MPI_COMBINER_DARRAY:
        return darray(inner, n);
      default:
        fail("the datatype has a constructor that Convoy does not know (combiner ", combiner, ")");
    }
  }

  // count, one length or one for each block, displacements
  LayoutNode indexed(const Flat& inner, const std::vector<int64_t>& n, bool lengths, int64_t unit) {
    const int64_t* displacements = n.data() + 1 + (lengths ? n[0] : 1);
    std::vector<LayoutNode> blocks(n[0]);
    for (size_t i = 0; i < blocks.size(); ++i) {
      blocks[i] = block(inner, n[lengths ? 1 + i : 1], displacements[i] * unit);
    }
    return builder.sequence(blocks);
  }

  // count, lengths, displacements
  LayoutNode structure(const std::vector<Flat>& members, const std::vector<int64_t>& n) {
    std::vector<LayoutNode> blocks(n[0]);
    for (size_t i = 0; i < blocks.size(); ++i) {
      blocks[i] = block(members[i], n[1 + i], n[1 + blocks.size() + i]);
    }
    return builder.sequence(blocks);
  }

  // dimensions, sizes, subsizes, starts, order
  LayoutNode subarray(Flat slice, const std::vector<int64_t>& n) {
    const int64_t dimensions = n[0];
    for (int64_t i = 0; i < dimensions; ++i) {
      const int64_t d = 1 + (n.back() == MPI_ORDER_C ? dimensions - 1 - i : i);
      slice = {block(slice, n[dimensions + d], n[2 * dimensions + d] * slice.extent),
               n[d] * slice.extent};
    }
    return slice.node;
  }

  // processes, rank, dimensions, sizes, distributions, their arguments, the process grid, order
  LayoutNode darray(Flat slice, const std::vector<int64_t>& n) {
    const int64_t dimensions = n[2];
    const auto list = [&](int which, int64_t d) { return n[3 + which * dimensions + d]; };
    for (int64_t i = 0; i < dimensions; ++i) {
      const int64_t d = n.back() == MPI_ORDER_C ? dimensions - 1 - i : i;
      const int64_t size = list(0, d);
      const int64_t processes = list(3, d);
      int64_t place = n[1];  // the process grid is in C order, whatever the array's
      for (int64_t later = d + 1; later < dimensions; ++later) place /= list(3, later);
      place %= processes;

      // Every distribution deals out blocks in turn, of some length.
      int64_t length = list(2, d);
      if (list(1, d) == MPI_DISTRIBUTE_NONE || length == MPI_DISTRIBUTE_DFLT_DARG) {
        length = list(1, d) == MPI_DISTRIBUTE_CYCLIC ? 1 : (size + processes - 1) / processes;
      }
      const int64_t first = place * length;
      const int64_t cycle = processes * length;
      const int64_t whole = size < first + length ? 0 : (size - first - length) / cycle + 1;
      const int64_t rest = first + whole * cycle;
      slice = {
          builder.sequence({builder.repeat(block(slice, length, first * slice.extent), whole,
                                           cycle * slice.extent),
                            block(slice, std::max<int64_t>(size - rest, 0), rest * slice.extent)}),
          size * slice.extent};
    }
    return slice.node;
  }
};

std::optional<Signature> signature_if_basic(MPI_Datatype type, const TypeEnvelope& envelope) {
  const auto size = static_cast<int64_t>(measure(type).size);
  const std::optional<Element> element = element_of(type, envelope.combiner, size);
  if (!element && !is_predefined(envelope.combiner)) return std::nullopt;
  std::array<char, MPI_MAX_OBJECT_NAME + 1> name{};
  int length = 0;
  PMPI_Type_get_name(type, name.data(), &length);
  Signature own;
  std::string_view(name.data()).copy(own.name.data(), own.name.size() - 1);
  own.sum = fingerprint(name.data());
  own.vague = type == MPI_BYTE || type == MPI_PACKED || envelope.combiner != MPI_COMBINER_NAMED ||
              (element && element->group == Element::Group::pair);
  own.vague &= !element || size != 2;
  own.grain = size == measure(type).extent ? size : UINT64_MAX;
  return own;
}

Signature signature_from_parts(MPI_Datatype type, int combiner, const Contents& contents,
                               const std::vector<Signature>& parts) {
  const auto size = static_cast<int64_t>(measure(type).size);
  Signature all;
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto each = static_cast<int64_t>(measure(contents.types[i]).size);
    const bool listed = combiner == MPI_COMBINER_STRUCT;
    const int64_t count = each == 0 ? 0 : listed ? contents.numbers[1 + i] : size / each;
    if (count == 0) continue;
    const Signature part = parts[i].times(count);
    const bool same = all.name[0] == '\0' || all.name == part.name;
    all = {all.sum + part.sum, all.vague || part.vague,
           same ? part.name : decltype(all.name){"several types"},
           all.grain == 0 || all.grain == part.grain ? part.grain : UINT64_MAX};
  }
  return all;
}

}  // namespace

Measures measure(MPI_Datatype type) {
  MPI_Count size = 0;
  MPI_Aint lower = 0;
  MPI_Aint extent = 0;
  MPI_Aint true_lower = 0;
  MPI_Aint true_extent = 0;
  check(PMPI_Type_size_x(type, &size), "MPI_Type_size_x");
  check(PMPI_Type_get_extent(type, &lower, &extent), "MPI_Type_get_extent");
  check(PMPI_Type_get_true_extent(type, &true_lower, &true_extent), "MPI_Type_get_true_extent");
  return {static_cast<uint64_t>(size), extent,
          size == 0 ? gpu::Span{} : gpu::Span{true_lower, true_lower + true_extent}};
}

Signature signature_of(MPI_Datatype type) {
  return fold<Signature>(type, signature_if_basic, signature_from_parts);
}

MPI_Datatype basic_type_of(MPI_Datatype type) {
  const auto if_basic = [](MPI_Datatype part,
                           const TypeEnvelope& e) -> std::optional<MPI_Datatype> {
    if (is_predefined(e.combiner) || Extensions::half_of(part)) return part;
    return std::nullopt;
  };
  const auto from_parts = [](MPI_Datatype, int combiner, const Contents& contents,
                             const std::vector<MPI_Datatype>& parts) -> MPI_Datatype {
    std::optional<MPI_Datatype> common;
    for (size_t i = 0; i < parts.size(); ++i) {
      if (measure(contents.types[i]).size == 0 ||
          (combiner == MPI_COMBINER_STRUCT && contents.numbers[1 + i] == 0))
        continue;
      common = common.value_or(parts[i]) == parts[i] ? parts[i] : MPI_DATATYPE_NULL;
    }
    return common.value_or(MPI_DATATYPE_NULL);
  };
  return fold<MPI_Datatype>(type, if_basic, from_parts);
}

int combiner_of(MPI_Datatype type) { return envelope_of(type).combiner; }

bool is_predefined(int combiner) {
  return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_INTEGER ||
         combiner == MPI_COMBINER_F90_REAL || combiner == MPI_COMBINER_F90_COMPLEX;
}

std::shared_ptr<const gpu::Layout> flatten(MPI_Datatype type) {
  Flattener flattener;
  const Flat flat = flattener.flatten(type);
  return flattener.builder.finish(flat.node, flat.extent, measure(type).span);
}

}  // namespace convoy::mpi
