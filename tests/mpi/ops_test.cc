// Every predefined op on every type that it is defined for, against plain C++.
#include <complex>
#include <cstring>

#include "tests/mpi/harness.h"

namespace test {
namespace {

template <class Value, class Index>
struct Pair {
  Value value;
  Index index;
};

class Ops : public MpiTest {
 protected:
  // make(random bits, element&) sets an input, and fold(so far, next) is the op. The bytes that
  // they leave alone are padding, and must stay as they were.
  template <class T, class Make, class Fold>
  void check(MPI_Datatype type, MPI_Op op, const Make& make, const Fold& fold) {
    const int count = static_cast<int>(24 * kKiB / sizeof(T)) + 3;
    // Aligned to 16 bytes, and as little as the type allows.
    for (const size_t offset : {size_t{0}, alignof(T)}) {
      std::vector<unsigned char> input(offset + count * sizeof(T), 0x11);
      std::vector<unsigned char> expected(input.size(), 0xee);
      const Buffer<unsigned char> output(usual_memory(), expected);
      for (int i = 0; i < count; ++i) {
        const auto bits = [&](int from) { return convoy::mix(convoy::mix(from, i), 7); };
        make(bits(rank), reinterpret_cast<T*>(input.data() + offset)[i]);
        T& result = reinterpret_cast<T*>(expected.data() + offset)[i];
        make(bits(0), result);
        for (int from = 1; from < size; ++from) {
          T next{};
          make(bits(from), next);
          fold(result, next);
        }
      }
      const Buffer<unsigned char> source(usual_memory(), input);
      MPI_Allreduce(source.data() + offset, output.data() + offset, count, type, op, comm);
      std::array<char, MPI_MAX_OBJECT_NAME> name{};
      int length = 0;
      MPI_Type_get_name(type, name.data(), &length);
      SCOPED_TRACE(text(name.data(), ", op ", op, ", offset ", offset));
      EXPECT_ENGINE();
      EXPECT_TRUE(same(output.get(), expected));
    }
  }

  template <class T, class Make>
  void check_order(MPI_Datatype type, const Make& make) {
    check<T>(type, MPI_MIN, make, [](T& a, T b) { a = std::min(a, b); });
    check<T>(type, MPI_MAX, make, [](T& a, T b) { a = std::max(a, b); });
  }

  template <class T, class Make>
  void check_logic(MPI_Datatype type, const Make& make) {
    check<T>(type, MPI_LAND, make, [](T& a, T b) { a = a && b; });
    check<T>(type, MPI_LOR, make, [](T& a, T b) { a = a || b; });
    check<T>(type, MPI_LXOR, make, [](T& a, T b) { a = !a != !b; });
  }

  template <class T>
  void check_bits(MPI_Datatype type) {
    const auto any = [](uint64_t bits, T& value) { value = static_cast<T>(bits); };
    check<T>(type, MPI_BAND, any, [](T& a, T b) { a &= b; });
    check<T>(type, MPI_BOR, any, [](T& a, T b) { a |= b; });
    check<T>(type, MPI_BXOR, any, [](T& a, T b) { a ^= b; });
  }

  // Over the whole range, so that sums and products wrap round.
  template <class T>
  void check_integer(std::initializer_list<MPI_Datatype> types, bool of_c = true) {
    const auto any = [](uint64_t bits, T& value) { value = static_cast<T>(bits); };
    const auto wide = [](T value) { return static_cast<uint64_t>(value); };
    for (MPI_Datatype type : types) {
      check<T>(type, MPI_SUM, any, [&](T& a, T b) { a = static_cast<T>(wide(a) + wide(b)); });
      check<T>(type, MPI_PROD, any, [&](T& a, T b) { a = static_cast<T>(wide(a) * wide(b)); });
      check_order<T>(type, any);
      check_bits<T>(type);
      if (!of_c) continue;
      // One bit anywhere, or none.
      check_logic<T>(type, [](uint64_t bits, T& value) {
        value = bits % 3 == 0 ? 0 : static_cast<T>(uint64_t{1} << (bits >> 8U) % (8 * sizeof(T)));
      });
    }
  }

  // Small enough to be exact in any order, and never zero, whose sign would depend on it.
  static float exact(uint64_t bits) { return static_cast<float>(bits >> 40U & 3U) - 1.5F; }

  template <class T>
  void check_real(std::initializer_list<MPI_Datatype> types) {
    const auto make = [](uint64_t bits, T& value) { value = exact(bits); };
    for (MPI_Datatype type : types) {
      check<T>(type, MPI_SUM, make, [](T& a, T b) { a += b; });
      check<T>(type, MPI_PROD, make, [](T& a, T b) { a *= b; });
      check_order<T>(type, make);
    }
  }

  template <class Real>
  void check_complex(std::initializer_list<MPI_Datatype> types) {
    using T = std::complex<Real>;
    const auto make = [](uint64_t bits, T& value) { value = {exact(bits), exact(bits << 8U)}; };
    // No product of these has a part that is 0, whose sign would depend on the order.
    const auto make_factor = [](uint64_t bits, T& value) {
      const std::array<T, 4> turns = {T{2, 1}, T{-1, 2}, T{-4, -2}, T{0.5, -1}};
      value = turns[bits >> 40U & 3U];
    };
    for (MPI_Datatype type : types) {
      check<T>(type, MPI_SUM, make, [](T& a, T b) { a += b; });
      check<T>(type, MPI_PROD, make_factor, [](T& a, T b) { a *= b; });
    }
  }

  // Few values, so that ties are common.
  template <class Value, class Index>
  void check_pair(MPI_Datatype type) {
    using T = Pair<Value, Index>;
    const auto make = [](uint64_t bits, T& pair) {
      pair.value = static_cast<Value>(static_cast<int>(bits >> 30U & 3U) - 2);
      pair.index = static_cast<Index>(static_cast<int>(bits >> 50U) - 100);
    };
    for (const int sign : {1, -1}) {
      check<T>(type, sign == 1 ? MPI_MINLOC : MPI_MAXLOC, make, [=](T& a, const T& b) {
        if (std::pair(sign * b.value, b.index) >= std::pair(sign * a.value, a.index)) return;
        a.value = b.value;
        a.index = b.index;
      });
    }
  }
};

TEST_F(Ops, OnIntegers) {
  check_integer<int8_t>({MPI_INT8_T, MPI_SIGNED_CHAR});
  check_integer<char>({MPI_CHAR});
  check_integer<uint8_t>({MPI_UINT8_T, MPI_UNSIGNED_CHAR});
  check_integer<int16_t>({MPI_INT16_T, MPI_SHORT});
  check_integer<uint16_t>({MPI_UINT16_T, MPI_UNSIGNED_SHORT});
  check_integer<int32_t>({MPI_INT32_T, MPI_INT});
  check_integer<uint32_t>({MPI_UINT32_T, MPI_UNSIGNED});
  check_integer<int64_t>({MPI_INT64_T, MPI_LONG, MPI_LONG_LONG});
  check_integer<uint64_t>({MPI_UINT64_T, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG});
  check_integer<int8_t>({MPI_INTEGER1}, false);
  check_integer<int16_t>({MPI_INTEGER2}, false);
  check_integer<int32_t>({MPI_INTEGER, MPI_INTEGER4}, false);
  check_integer<int64_t>({MPI_AINT, MPI_OFFSET, MPI_COUNT, MPI_INTEGER8}, false);
}

TEST_F(Ops, OnBytesAndTruthValues) {
  check_bits<uint8_t>(MPI_BYTE);
  const auto truth = [](uint64_t bits, auto& value) { value = bits % 3 != 0; };
  check_logic<bool>(MPI_C_BOOL, truth);
  check_logic<bool>(MPI_CXX_BOOL, truth);
  check_logic<int>(MPI_LOGICAL, truth);
}

TEST_F(Ops, OnRealAndComplexNumbers) {
  MPI_Datatype fortran_real = MPI_DATATYPE_NULL;
  MPI_Type_create_f90_real(12, MPI_UNDEFINED, &fortran_real);
  check_real<float>({MPI_FLOAT, MPI_REAL, MPI_REAL4});
  check_real<double>({MPI_DOUBLE, MPI_DOUBLE_PRECISION, MPI_REAL8, fortran_real});
  check_complex<float>({MPI_C_FLOAT_COMPLEX, MPI_CXX_FLOAT_COMPLEX, MPI_COMPLEX, MPI_COMPLEX8});
  check_complex<double>(
      {MPI_C_DOUBLE_COMPLEX, MPI_CXX_DOUBLE_COMPLEX, MPI_DOUBLE_COMPLEX, MPI_COMPLEX16});
}

TEST_F(Ops, OnPairs) {
  check_pair<short, int>(MPI_SHORT_INT);
  check_pair<int, int>(MPI_2INT);
  check_pair<int, int>(MPI_2INTEGER);
  check_pair<long, int>(MPI_LONG_INT);
  check_pair<float, int>(MPI_FLOAT_INT);
  check_pair<double, int>(MPI_DOUBLE_INT);
  check_pair<float, float>(MPI_2REAL);
  check_pair<double, double>(MPI_2DOUBLE_PRECISION);
}

TEST_F(Ops, StopWhereTheLastPairsDataEnds) {
  using T = Pair<double, int>;
  for (const int count : {3, kLarge}) {
    std::vector<T> pairs(count, T{rank == 1 ? -1.0 : 1.0, rank});
    const size_t bytes = count * sizeof(T) - sizeof(int);
    RawBuffer buffer(usual_memory(), bytes);
    buffer.write(0, pairs.data(), bytes);
    MPI_Allreduce(MPI_IN_PLACE, buffer.address(), count, MPI_DOUBLE_INT, MPI_MINLOC, comm);
    buffer.read(0, pairs.data(), bytes);
    EXPECT_EQ(pairs.back().index, 1);
  }
  EXPECT_ENGINE();
}

TEST_F(Ops, GiveAllRanksTheSameBitsEveryTime) {
  ASSERT_EQ(size, 3);
  for (const int count : {kLarge, 30 * kLarge}) {
    const Buffer<float> input(usual_memory(), count, std::array{1e8F, 1.0F, -1e8F}[rank]);
    const Buffer<float> output(usual_memory(), count, 7);
    MPI_Allreduce(input.data(), output.data(), count, MPI_FLOAT, MPI_SUM, comm);
    EXPECT_ENGINE();
    // In rank order, the 1 is lost.
    EXPECT_TRUE(same(output.get(), std::vector(count, 0.0F)));
  }
}

TEST_F(Ops, WithoutAKernelGoToMpi) {
  arm();
  const Buffer<long double> values(usual_memory(), kLarge, 1.5L);
  MPI_Allreduce(MPI_IN_PLACE, values.data(), kLarge, MPI_LONG_DOUBLE, MPI_SUM, comm);
  EXPECT_THAT(last_route(), EndsWith(": no kernel for this op and type"));
  EXPECT_TRUE(same(values.get(), std::vector(kLarge, 1.5L * size)));
}

using Matrix = std::array<unsigned, 4>;
MPI_Datatype matrix_type;

Matrix product(const Matrix& a, const Matrix& b) {
  return {a[0] * b[0] + a[1] * b[2], a[0] * b[1] + a[1] * b[3], a[2] * b[0] + a[3] * b[2],
          a[2] * b[1] + a[3] * b[3]};
}

// NOLINTNEXTLINE(readability-non-const-parameter): MPI's signature
void multiply(void* in, void* inout, int* count, MPI_Datatype* type) {
  EXPECT_EQ(*type, matrix_type);
  for (int i = 0; i < *count; ++i) {
    Matrix& right = static_cast<Matrix*>(inout)[i];
    right = product(static_cast<Matrix*>(in)[i], right);
  }
}

TEST_F(Ops, OfTheUserGetHostMemoryInRankOrder) {
  arm();
  MPI_Type_contiguous(4, MPI_UNSIGNED, &matrix_type);
  MPI_Type_commit(&matrix_type);
  MPI_Op op = MPI_OP_NULL;
  MPI_Op_create(multiply, 0, &op);
  const auto matrix_of = [](unsigned from) { return Matrix{1, from + 1, 2 * from, 3}; };
  Matrix expected = matrix_of(0);
  for (int from = 1; from < size; ++from) expected = product(expected, matrix_of(from));

  const Buffer<Matrix> input(usual_memory(), kLarge, matrix_of(rank));
  const Buffer<Matrix> output(usual_memory(), kLarge);
  MPI_Allreduce(input.data(), output.data(), kLarge, matrix_type, op, comm);
  EXPECT_THAT(last_route(), EndsWith(": user-defined op"));
  EXPECT_TRUE(same(output.get(), std::vector(kLarge, expected)));
  MPI_Op_free(&op);
  MPI_Type_free(&matrix_type);
}

}  // namespace
}  // namespace test
