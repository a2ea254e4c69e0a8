#include "tools/bench/setup/element.h"

#include <cstring>
#include <type_traits>

#include "base/error.h"
#include "convoy.h"
#include "gpu/kernels/halves.h"

namespace convoy::bench {
namespace {

template <class T>
T convert(uint32_t value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return static_cast<T>(value);
  } else {
    return T::narrow(static_cast<float>(value));
  }
}

template <class T>
Element element(MPI_Datatype handle, uint32_t exact) {
  return {sizeof(T), handle, exact, [](uint32_t value, char* place) {
            const T converted = convert<T>(value);
            std::memcpy(place, &converted, sizeof converted);
          }};
}

}  // namespace

Element element_of(Type type) {
  constexpr uint32_t kExactInFloat = 1U << 24U;
  switch (type) {
    case Type::float32:
      return element<float>(MPI_FLOAT, kExactInFloat);
    case Type::float64:
      return element<double>(MPI_DOUBLE, kExactInFloat);
    case Type::float16:
      return element<gpu::type::f16>(CONVOY_FLOAT16, 2048);
    case Type::bfloat16:
      return element<gpu::type::bf16>(CONVOY_BFLOAT16, 256);
    case Type::int8:
      return element<int8_t>(MPI_INT8_T, INT8_MAX);
    case Type::uint8:
      return element<uint8_t>(MPI_UINT8_T, UINT8_MAX);
    case Type::int32:
      return element<int32_t>(MPI_INT32_T, kExactInFloat);
    case Type::int64:
      return element<int64_t>(MPI_INT64_T, kExactInFloat);
  }
  fail("unknown type");
}

}  // namespace convoy::bench
