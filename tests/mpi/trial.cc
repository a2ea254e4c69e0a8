#include "tests/mpi/trial.h"

namespace test {
namespace {

using convoy::mix;
using C = Collective;

// Room on either side of the data, which also leaves it less aligned than the allocation.
constexpr int kGuard = 9;
constexpr int kUntouched = -77;

// The arguments for one buffer, and a copy of what it should hold.
struct Side {
  std::vector<int> counts;
  std::vector<int> displacements;
  std::vector<MPI_Datatype> types;
  std::vector<const Shape*> shapes;
  std::vector<int> starts;  // of the blocks in the image
  std::vector<int> image = std::vector<int>(kGuard, kUntouched);
  int origin = kGuard;

  template <class Value>
  void fill(int block, const Value& value) {
    const Shape& shape = *shapes[block];
    for (int i = 0; i < counts[block] * shape.ints(); ++i) {
      image[starts[block] + shape.place_of(i)] = value(i);
    }
  }
};

// A side's arguments in one width. They last until the request is freed.
template <class Count, class Place>
struct Arrays {
  Arrays() = default;
  explicit Arrays(const Side& side)
      : count(side.counts.empty() ? -1 : side.counts[0]),
        type(side.types.empty() ? MPI_DATATYPE_NULL : side.types[0]),
        counts(side.counts.begin(), side.counts.end()),
        places(side.displacements.begin(), side.displacements.end()),
        types(side.types) {}

  Count count{};
  MPI_Datatype type{};
  std::vector<Count> counts;
  std::vector<Place> places;
  std::vector<MPI_Datatype> types;
};

}  // namespace

class Pending::Run {
 public:
  explicit Run(const Trial& trial)
      : t_(trial),
        kind_(family(trial.collective)),
        rank_(rank_in(trial.comm)),
        size_(size_of(trial.comm)),
        is_root_(rank_ == trial.root),
        in_place_(trial.in_place && kind_ != C::bcast && (is_root_ || !traits(kind_).rooted)) {}

  MPI_Request start() {
    SCOPED_TRACE(t_.describe());
    if (std::getenv("TEST_TRACE") != nullptr) std::cerr << text(t_.describe(), "\n");
    ++starts_;
    prepare();
    if (starts_ == 1) {
      input_.emplace(t_.input, send_.image);
      output_.emplace(t_.output, receive_.image);
      EXPECT_EQ(t_.variant.wide ? call(wide_[0], wide_[1]) : call(narrow_[0], narrow_[1]),
                MPI_SUCCESS);
    } else {
      input_->set(send_.image);
      output_->set(receive_.image);
    }
    if (t_.variant.form == Form::persistent) {
      EXPECT_EQ(MPI_Start(&request_), MPI_SUCCESS);
    }
    return request_;
  }

  void check() {
    SCOPED_TRACE(t_.describe());
    const std::vector<int> result = output_->get();
    expect(result);
    EXPECT_TRUE(same(result, receive_.image)) << "in the output; " << last_route();
    EXPECT_TRUE(same(input_->get(), send_.image)) << "in the input; " << last_route();
  }

 private:
  // The ints that go from one rank to another. A block that belongs to one rank goes to itself.
  int ints(int from, int to) const {
    const bool uneven = !traits(t_.collective).shared_size || t_.collective == C::allgatherv ||
                        t_.collective == C::reduce_scatter;
    const uint64_t draw = t_.in_place ? mix(t_.seed, from + to) : mix(mix(t_.seed, from), to);
    int wanted = t_.ints;
    // Block 0 keeps the call at its size, and ranks 0 and 1 are never idle.
    if (uneven && from + to > 0 && wanted > 0) {
      const bool empty = draw % 3 == 0 && from + to > 2;
      wanted = empty ? 0 : 1 + static_cast<int>((draw >> 8U) % (2 * t_.ints));
    }
    return static_cast<int>(convoy::round_up(wanted, t_.unit));
  }

  int value(int from, int block, int index) const {
    return static_cast<int>(mix(mix(t_.seed + starts_, from * 1000 + block), index) >> 44U) -
           500000;
  }

  int reduced(int ranks, int block, int index) const {
    int result = value(0, block, index);
    for (int from = 1; from < ranks; ++from) {
      const int next = value(from, block, index);
      result = t_.op == MPI_BXOR  ? result ^ next
               : t_.op == MPI_MAX ? std::max(result, next)
                                  : result + next;
    }
    return result;
  }

  // With displacements, the blocks lie in reverse order with gaps between them.
  template <class Ints>
  void lay_out(Side& side, const Shape* shape, int blocks, const Ints& ints_of) const {
    const bool typed = t_.collective == C::alltoallw;
    const bool per_rank = kind_ == C::alltoall || (&side == &send_) == (kind_ == C::scatter);
    const bool displaced =
        per_rank && (!traits(t_.collective).shared_size || t_.collective == C::allgatherv);
    if (traits(kind_).reduces) shape = &shapes()[0];
    side.origin = t_.seed % 2 == 0 ? kGuard : 16;
    side.counts = side.displacements = side.starts = std::vector<int>(blocks);
    side.types.resize(blocks);
    side.shapes.resize(blocks);
    int end = 0;
    for (int i = 0; i < blocks; ++i) {
      const int block = displaced ? blocks - 1 - i : i;
      const bool varies = typed && t_.unit % kCommonInts == 0;
      const Shape& own =
          varies ? shapes()[(shape - &shapes()[0] + block) % shapes().size()] : *shape;
      if (displaced) end += typed ? kGuard : own.extent;
      side.shapes[block] = &own;
      side.types[block] = own.type;
      side.counts[block] = ints_of(block) / own.ints();
      side.displacements[block] = typed ? end * static_cast<int>(sizeof(int)) : end / own.extent;
      side.starts[block] = side.origin + end;
      end += side.counts[block] * own.extent;
    }
    side.image.assign(side.origin + end + kGuard, kUntouched);
  }

  void prepare() {
    const auto whole = [&](int) { return ints(0, 0); };
    const auto own = [&](int) { return ints(rank_, rank_); };
    const auto each = [&](int block) { return ints(block, block); };
    const auto sending = [&](int blocks, const auto& ints_of) {
      Side& side = in_place_ && kind_ != C::scatter ? receive_ : send_;
      lay_out(side, &side == &send_ ? t_.send_shape : t_.receive_shape, blocks, ints_of);
      for (int b = 0; b < blocks; ++b) side.fill(b, [&](int i) { return value(rank_, b, i); });
    };
    const auto receiving = [&](int blocks, const auto& ints_of) {
      if (!in_place_) lay_out(receive_, t_.receive_shape, blocks, ints_of);
    };
    switch (kind_) {
      case C::bcast:
        receiving(1, whole);
        if (is_root_) receive_.fill(0, [&](int i) { return value(rank_, 0, i); });
        break;
      case C::reduce_scatter:
        sending(size_, each);
        receiving(1, own);
        break;
      case C::gather:
      case C::allgather:
        if (is_root_ || kind_ == C::allgather) lay_out(receive_, t_.receive_shape, size_, each);
        if (in_place_) receive_.fill(rank_, [&](int i) { return value(rank_, 0, i); });
        if (!in_place_) sending(1, own);
        break;
      case C::scatter:
        if (is_root_) sending(size_, each);
        receiving(1, own);
        break;
      case C::alltoall:
        sending(size_, [&](int to) { return ints(rank_, to); });
        receiving(size_, [&](int from) { return ints(from, rank_); });
        break;
      default:
        sending(1, whole);
        if (is_root_ || kind_ != C::reduce) receiving(1, whole);
    }
  }

  // Turns the receive side's image into the right result.
  void expect(const std::vector<int>& actual) {
    Side& side = receive_;
    if (side.counts.empty()) return;
    if (kind_ == C::reduce_scatter) {
      // In place, MPI leaves open what becomes of the rest of the input.
      const int own = ints(rank_, rank_);
      for (int i = side.origin + own; in_place_ && i < static_cast<int>(actual.size()) - kGuard;
           ++i) {
        side.image[i] = actual[i];
      }
      for (int i = 0; i < own; ++i) side.image[side.origin + i] = reduced(size_, rank_, i);
      return;
    }
    for (int block = 0; block < static_cast<int>(side.counts.size()); ++block) {
      side.fill(block, [&](int i) {
        switch (kind_) {
          case C::bcast:
            return value(t_.root, 0, i);
          case C::scatter:
            return value(t_.root, rank_, i);
          case C::gather:
          case C::allgather:
            return value(block, 0, i);
          case C::alltoall:
            return value(block, rank_, i);
          case C::scan:
            return reduced(rank_ + 1, 0, i);
          case C::exscan:
            return rank_ == 0 ? actual[side.origin + i] : reduced(rank_, 0, i);
          default:
            return reduced(size_, 0, i);
        }
      });
    }
  }

  // MPI ignores a buffer that has no blocks, so that one is null.
  template <class Count, class Place>
  int call(Arrays<Count, Place>& s, Arrays<Count, Place>& r) {
    s = Arrays<Count, Place>(send_);
    r = Arrays<Count, Place>(receive_);
    void* in = send_.counts.empty() ? nullptr : input_->data() + send_.origin;
    void* out = receive_.counts.empty() ? nullptr : output_->data() + receive_.origin;
    if (in_place_) (kind_ == C::scatter ? out : in) = MPI_IN_PLACE;
    const Count n = ints(0, 0);
    const auto with = [&](auto... arguments) {
      return t_.variant.call(traits(t_.collective).name, &request_, arguments..., t_.comm);
    };
    switch (t_.collective) {
      case C::bcast:
        return with(out, r.count, r.type, t_.root);
      case C::reduce:
        return with(in, out, n, MPI_INT, t_.op, t_.root);
      case C::reduce_scatter:
        return with(in, out, (in_place_ ? r : s).counts.data(), MPI_INT, t_.op);
      case C::gather:
      case C::scatter:
        return with(in, s.count, s.type, out, r.count, r.type, t_.root);
      case C::gatherv:
        return with(in, s.count, s.type, out, r.counts.data(), r.places.data(), r.type, t_.root);
      case C::scatterv:
        return with(in, s.counts.data(), s.places.data(), s.type, out, r.count, r.type, t_.root);
      case C::allgather:
      case C::alltoall:
        return with(in, s.count, s.type, out, r.count, r.type);
      case C::allgatherv:
        return with(in, s.count, s.type, out, r.counts.data(), r.places.data(), r.type);
      case C::alltoallv:
        return with(in, s.counts.data(), s.places.data(), s.type, out, r.counts.data(),
                    r.places.data(), r.type);
      case C::alltoallw:
        return with(in, s.counts.data(), s.places.data(), s.types.data(), out, r.counts.data(),
                    r.places.data(), r.types.data());
      default:
        return with(in, out, n, MPI_INT, t_.op);
    }
  }

  Trial t_;
  C kind_;
  int rank_;
  int size_;
  bool is_root_;
  bool in_place_;
  Side send_;
  Side receive_;
  std::array<Arrays<int, int>, 2> narrow_;
  std::array<Arrays<MPI_Count, MPI_Aint>, 2> wide_;
  std::optional<Buffer<int>> input_;
  std::optional<Buffer<int>> output_;
  MPI_Request request_ = MPI_REQUEST_NULL;
  int starts_ = 0;
};

Pending::Pending(const Trial& trial) : run_(std::make_unique<Run>(trial)) {}
Pending::Pending(Pending&&) noexcept = default;
Pending::~Pending() = default;
MPI_Request Pending::start() { return run_->start(); }
void Pending::check() { run_->check(); }

MPI_Op users_sum() {
  static MPI_Op op = MPI_OP_NULL;
  const auto add = [](void* in, void* in_out, int* count, MPI_Datatype*) {
    for (int i = 0; i < *count; ++i) static_cast<int*>(in_out)[i] += static_cast<int*>(in)[i];
  };
  if (op == MPI_OP_NULL) MPI_Op_create(add, 1, &op);
  return op;
}

std::vector<Collective> all_collectives() {
  std::vector<Collective> all(convoy::coll::kCollectives.size());
  for (size_t i = 0; i < all.size(); ++i) all[i] = static_cast<Collective>(i);
  return all;
}

std::string Trial::excuse() const {
  return collective == Collective::reduce_scatter && in_place ? "uneven blocks in place" : "";
}

std::string Trial::describe() const {
  return text(variant.function(traits(collective).name), in_place ? " in place" : "", " of ", ints,
              " ints, root ", root, ", seed ", seed, "; rank ", rank_in(comm), " of ",
              size_of(comm), " has ", send_shape->name, " in ", name(input), " and ",
              receive_shape->name, " in ", name(output));
}

void Trial::avoid_faults_of_mpi() {
  if (mpi_is_mpich_4_0()) {
    const bool persists_wrongly =
        collective == C::gather || collective == C::scatter || collective == C::allgather;
    if (persists_wrongly && variant.form == Form::persistent) variant.form = Form::nonblocking;
    if (collective == C::reduce && in_place) root = 0;
    if (collective == C::reduce_scatter) in_place = false;
    if (collective == C::allgatherv && size_of(comm) == 1) in_place = true;
    if (collective == C::alltoallw && variant.form != Form::blocking && unit > 1) in_place = false;
  }
#ifdef OPEN_MPI
  if (collective == C::allgatherv && unit > 1) {
    send_shape = &shapes()[(seed + 1) % shapes().size()];
    receive_shape = &shapes()[seed % shapes().size()];
  }
  const bool uneven = collective == C::alltoallv || collective == C::alltoallw;
  if (uneven && variant.form != Form::blocking) in_place = false;
  if (collective == C::alltoallw && size_of(comm) == 1) in_place = true;
#endif
}

void Trial::run() const {
  Pending pending(*this);
  MPI_Request request = MPI_REQUEST_NULL;
  for (int run = 0; run < (variant.form == Form::persistent ? 2 : 1); ++run) {
    request = pending.start();
    if (request != MPI_REQUEST_NULL)
      complete(request, completion_number(seed + run, variant.form == Form::persistent));
    pending.check();
  }
  if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
}

}  // namespace test
