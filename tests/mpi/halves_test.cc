// Half precision, the average and convoy_reduce_scatter, against exact references.
#include <dlfcn.h>

#include "tests/mpi/api.h"
#include "tests/unit/half_reference.h"

namespace test {
namespace {

// On the engine, and through MPI.
constexpr std::array kCounts = {9001, 41};

class Learning : public MpiTest {
 protected:
  struct Half {
    MPI_Datatype type;
    HalfFormat format;
  };
  const std::array<Half, 2> halves = {
      {{CONVOY_API(convoy_float16)(), kFloat16}, {CONVOY_API(convoy_bfloat16)(), kBfloat16}}};
  MPI_Op average = CONVOY_API(convoy_avg)();

  // The ranks' numbers at one place add up exactly as floats, in any order.
  static double number(const HalfFormat& format, int from, int place, bool with_nan) {
    const double whole = 2 << format.fraction_bits;  // from here on, a half skips odd numbers
    const double largest = format.value(static_cast<uint16_t>(format.infinity() - 1));
    const auto bits = static_cast<int>(convoy::mix(from, place) >> 40U);
    switch (place % 10) {
      case 0:  // rounding after each addition would lose the ones; some of the sums are ties
        return from == 0 ? whole + place / 10 % 2 * 2 : 1;
      case 1:  // on the way, the sum may be too large for a half
        return format.bias > 15 ? 1 : from < 2 ? largest : from == 2 ? -largest : 0;
      case 2:
        return from == 1 && with_nan ? NAN : 1;
      case 3:
        return from == 1 ? -HUGE_VAL : 2;
      case 4:
        return from == 0 ? INFINITY : with_nan ? -INFINITY : 1;
      case 5:
        return format.value(static_cast<uint16_t>(1 + bits % 7));  // subnormal
      case 6:
        return -0.0;
      default:
        return std::ldexp(bits % 200 + 1, place % 13 - 8) * (bits % 3 == 0 ? -1 : 1);
    }
  }

  double reduced(const HalfFormat& format, MPI_Op op, int ranks, int place) const {
    const bool adds = op == MPI_SUM || op == average;
    double result = number(format, 0, place, adds);
    for (int from = 1; from < ranks; ++from) {
      const double next = number(format, from, place, adds);
      result = adds            ? result + next
               : op == MPI_MAX ? std::max(result, next)
                               : std::min(result, next);
    }
    return op == average ? static_cast<float>(result) / static_cast<float>(ranks) : result;
  }

  void check(const Half& half, MPI_Op op, const std::string& call, Form form, int count,
             Memory memory, bool in_place) {
    SCOPED_TRACE(text(Variant{form}.function(call), " of ", count, " in ", name(memory),
                      " memory, bias ", half.format.bias, ", op ", op));
    const bool scatters = call == "reduce_scatter_block";
    std::vector<uint16_t> input(scatters ? count * size : count);
    for (int i = 0; i < static_cast<int>(input.size()); ++i) {
      input[i] = half.format.round(number(half.format, rank, i, op == MPI_SUM || op == average));
    }
    const int ranks = call == "scan" ? rank + 1 : call == "exscan" ? rank : size;
    std::vector<uint16_t> expected(count);
    for (int i = 0; i < count && ranks > 0; ++i) {
      expected[i] =
          half.format.round(reduced(half.format, op, ranks, (scatters ? rank * count : 0) + i));
    }

    const Buffer<uint16_t> in(memory, input);
    const Buffer<uint16_t> out(memory, in_place ? input : std::vector<uint16_t>(input.size()));
    const bool has_result = ranks > 0 && (call != "reduce" || rank == size - 1);
    const void* source = in_place && (call != "reduce" || has_result) ? MPI_IN_PLACE : in.data();
    MPI_Request request = MPI_REQUEST_NULL;
    if (call == "reduce") {
      Variant{form}.call(call, &request, source, out.data(), count, half.type, op, size - 1, comm);
    } else {
      Variant{form}.call(call, &request, source, out.data(), count, half.type, op, comm);
    }
    if (form == Form::persistent) MPI_Start(&request);
    if (form != Form::blocking) complete(request);
    if (form == Form::persistent) MPI_Request_free(&request);

    std::vector<uint16_t> result = out.get();
    result.resize(count);
    EXPECT_TRUE(!has_result || same(result, expected));
  }

  void check_every_call(int count, Memory memory, const std::function<void()>& verify) {
    int turn = 0;
    for (const char* call : {"allreduce", "reduce", "reduce_scatter_block", "scan", "exscan"}) {
      for (MPI_Op op : {MPI_SUM, average, turn % 2 == 0 ? MPI_MAX : MPI_MIN}) {
        for (const Half& half : halves) {
          ++turn;
          const Form form = turn % 7 < 5 ? Form::blocking : kForms[turn % 7 - 4];
          check(half, op, call, form, count, memory, turn % 3 == 0);
          verify();
        }
      }
    }
  }

  void use_algorithm(const char* rules) const { set_hint(comm, "convoy_algorithm", rules); }

  // Scales by 0.25, unless it is of integers.
  template <class T, class Encode>
  void check_scatter(MPI_Datatype type, const Encode& encode, std::array<int64_t, 3> sizes,
                     int split, Memory memory) {
    const double scale = std::is_same_v<T, int> ? 1 : 0.25;
    sizes[split] *= size;
    const auto value = [](int from, int64_t place) { return (place * 7 + place / 61 + from) % 31; };
    std::vector<T> input;
    std::vector<T> expected;
    for (int64_t place = 0; place < sizes[0] * sizes[1] * sizes[2]; ++place) {
      input.push_back(encode(static_cast<double>(value(rank, place))));
      const std::array index = {place / sizes[2] / sizes[1], place / sizes[2] % sizes[1],
                                place % sizes[2]};
      if (index[split] / (sizes[split] / size) != rank) continue;
      int64_t sum = 0;
      for (int from = 0; from < size; ++from) sum += value(from, place);
      expected.push_back(encode(static_cast<double>(sum) * scale));
    }
    const Buffer<T> in(memory, input);
    const Buffer<T> out(memory, expected.size());
    ASSERT_EQ(CONVOY_API(convoy_reduce_scatter)(in.data(), out.data(), 3, sizes.data(), split, type,
                                                MPI_SUM, scale, comm),
              MPI_SUCCESS);
    EXPECT_TRUE(same(out.get(), expected)) << "split " << split << ", " << last_route();
  }

  void check_scatters(const std::array<int64_t, 3>& sizes, Memory memory,
                      const std::function<void()>& verify) {
    for (int split = 0; split < 3; ++split) {
      check_scatter<float>(
          MPI_FLOAT, [](double x) { return static_cast<float>(x); }, sizes, split, memory);
      verify();
      check_scatter<int>(
          MPI_INT, [](double x) { return static_cast<int>(x); }, sizes, split, memory);
      verify();
      check_scatter<uint16_t>(
          halves[1].type, [](double x) { return kBfloat16.round(x); }, sizes, split, memory);
      verify();
    }
  }

  static void expect_engine() { EXPECT_ENGINE(); }
  // A split along an inner axis leaves gaps.
  static void expect_engine_for_slices() { EXPECT_ENGINE("data with gaps"); }
  static void expect_staged() { EXPECT_THAT(last_route(), StartsWith("stage")); }
};

TEST_F(Learning, ReducesHalvesOnTheEngine) {
  arm();
  check_every_call(kCounts[0], usual_memory(), expect_engine);
}

TEST_F(Learning, KeepsPartialSumsAsFloats) {
  use_algorithm("reduce: tree(1); ring; scan");
  arm();
  check_every_call(kCounts[0], usual_memory(), expect_engine);
  check_scatters({11, 13, 67}, usual_memory(), expect_engine_for_slices);
}

TEST_F(Learning, ReducesHalvesThroughMpi) {
  for (const Memory memory : {usual_memory(), Memory::host}) {
    check_every_call(kCounts[1], memory, expect_staged);
    check_scatters({2, 3, 5}, memory,
                   [] { EXPECT_THAT(last_route(), testing::Not(StartsWith("engine"))); });
  }
}

TEST_F(Learning, ReducesHalvesInMixedMemory) {
  const Memory memory = rank == 0 ? usual_memory() : Memory::host;
  const auto verify = [] { EXPECT_THAT(last_route(), StartsWith("engine")); };
  arm();
  check_every_call(kCounts[0], memory, verify);
  check_scatters({11, 13, 67}, memory, verify);
}

TEST_F(Learning, ScattersAnyDimension) {
  arm();
  check_scatters({11, 13, 67}, usual_memory(), expect_engine_for_slices);
}

TEST_F(Learning, AveragesFloatsByDividingOnce) {
  arm();
  for (const int count : kCounts) {
    const Buffer<double> values(usual_memory(), count, rank == 0 ? 1 : 0);
    MPI_Allreduce(MPI_IN_PLACE, values.data(), count, MPI_DOUBLE, average, comm);
    count == kCounts[0] ? expect_engine() : expect_staged();
    EXPECT_TRUE(same(values.get(), std::vector(count, 1.0 / size)));
  }
}

TEST_F(Learning, MovesHalvesAndReducesThemLocally) {
  for (const Memory memory : {usual_memory(), Memory::host}) {
    // 1.5, 2.25, and their sum, average and product
    const Buffer<uint16_t> in(memory, 3, rank == 0 ? 0x3e00 : 0);
    MPI_Bcast(in.data(), 3, halves[0].type, 0, comm);
    for (const auto& [op, result] :
         {std::pair<MPI_Op, int>(MPI_SUM, 0x4380), {average, 0x3f80}, {MPI_PROD, 0x42c0}}) {
      const Buffer<uint16_t> out(memory, 3, 0x4080);
      MPI_Reduce_local(in.data(), out.data(), 3, halves[0].type, op);
      EXPECT_THAT(out.get(), testing::Each(result));
    }
  }
}

TEST_F(Learning, ServesTheHalvesOfTheMpi) {
  arm();
  std::vector<Half> own;
#ifdef MPIX_C_FLOAT16
  own.push_back({MPIX_C_FLOAT16, kFloat16});
#elif defined(OPEN_MPI)
  // Its header is an extension, and the MPI that runs may be a later one.
  own.push_back({static_cast<MPI_Datatype>(dlsym(RTLD_DEFAULT, "ompi_mpi_short_float")), kFloat16});
#endif
  for (const Half& half : own) {
    if (half.type == MPI_DATATYPE_NULL || half.type == MPI_Datatype{}) continue;
    for (const int count : kCounts) {
      check(half, MPI_SUM, "allreduce", Form::blocking, count, usual_memory(), false);
      count == kCounts[0] ? expect_engine() : expect_staged();
    }
  }
}

// The launcher sets CONVOY_SCRATCH to 4M.
using LargeLearning = Learning;

TEST_F(LargeLearning, TakesManyRounds) {
  use_algorithm("ring");
  check(halves[0], average, "allreduce", Form::blocking, 1200001, usual_memory(), true);
  EXPECT_ENGINE();
  check_scatter<uint16_t>(
      halves[1].type, [](double x) { return kBfloat16.round(x); }, {300, 7, 101}, 1,
      usual_memory());
  expect_engine_for_slices();
}

using LearningErrors = Learning;

TEST_F(LearningErrors, NameTheirCause) {
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  std::array<int, 64> in{};
  std::array<int, 64> out{};
  const auto scatter = [&](std::vector<int64_t> sizes, int split, MPI_Datatype type, double scale) {
    return CONVOY_API(convoy_reduce_scatter)(in.data(), out.data(), static_cast<int>(sizes.size()),
                                             sizes.data(), split, type, MPI_SUM, scale, comm);
  };
  EXPECT_EQ(MPI_Allreduce(in.data(), out.data(), 1, MPI_INT, average, comm), MPI_ERR_OP);
  EXPECT_EQ(scatter({2, size}, 2, MPI_FLOAT, 1), MPI_ERR_DIMS);
  EXPECT_EQ(scatter({2, size + 1}, 1, MPI_FLOAT, 1), MPI_ERR_DIMS);
  EXPECT_EQ(scatter({-1, size}, 1, MPI_FLOAT, 1), MPI_ERR_COUNT);
  EXPECT_EQ(scatter({int64_t{1} << 40, size}, 1, MPI_FLOAT, 1), MPI_ERR_COUNT);
  EXPECT_EQ(scatter({2, size}, 1, MPI_INT, 0.5), MPI_ERR_OP);
  EXPECT_EQ(scatter({2, size}, 1, MPI_DATATYPE_NULL, 1), MPI_ERR_TYPE);
  EXPECT_EQ(scatter({0, size}, 1, MPI_FLOAT, 2), MPI_SUCCESS);
}

}  // namespace
}  // namespace test
