#pragma once

#include <optional>

#include "tests/mpi/forms.h"

namespace test {

// A box of doubles with a halo of one cell, on a periodic grid of all ranks.
class Box {
 public:
  static constexpr int kNeighbours = 26;

  // If it is not `packed`, subarray types describe its parts.
  Box(MPI_Comm comm, int side, bool packed) : comm_(comm), side_(side), packed_(packed) {
    std::array<int, 3> ranks{};
    MPI_Dims_create(size_of(comm), 3, ranks.data());
    const int own = rank_in(comm);
    const std::array place = {own / (ranks[1] * ranks[2]), own / ranks[2] % ranks[1],
                              own % ranks[2]};
    for (int way = 0; way < kNeighbours + 1; ++way) {
      const std::array step = {way / 9 - 1, way / 3 % 3 - 1, way % 3 - 1};
      if (step == std::array{0, 0, 0}) continue;
      int to = 0;
      int from = 0;
      for (int axis = 0; axis < 3; ++axis) {
        to = to * ranks[axis] + (place[axis] + step[axis] + ranks[axis]) % ranks[axis];
        from = from * ranks[axis] + (place[axis] - step[axis] + ranks[axis]) % ranks[axis];
      }
      add_part(sent_, to, step, false);
      add_part(received_, from, step, true);
    }
    const size_t cells = packed ? sent_.cells.size() : size_t{1} * wide() * wide() * wide();
    out_.emplace(Memory::device, cells);
    in_.emplace(Memory::device, cells, -1);
    MPI_Dist_graph_create_adjacent(comm, kNeighbours, received_.peers.data(), MPI_UNWEIGHTED,
                                   kNeighbours, sent_.peers.data(), MPI_UNWEIGHTED, MPI_INFO_NULL,
                                   0, &graph_);
  }
  ~Box() {
    for (MPI_Request& request : requests_) {
      if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
    }
    MPI_Comm_free(&graph_);
    for (Side* side : {&sent_, &received_}) {
      for (MPI_Datatype& type : side->types) {
        if (!packed_) MPI_Type_free(&type);
      }
    }
  }
  Box(const Box&) = delete;
  Box& operator=(const Box&) = delete;

  // Of its neighbour collectives.
  MPI_Comm graph() const { return graph_; }

  void fill(int salt) {
    std::vector<double> values(out_->count());
    for (const size_t cell : sent_.cells) values[cell] = value_of(rank_in(comm_), cell, salt);
    out_->set(values);
    gpu().finish_all();
  }
  testing::AssertionResult has_its_halo(int salt) const {
    std::vector<double> expected(in_->count(), -1);
    for (size_t i = 0; i < received_.cells.size(); ++i)
      expected[received_.cells[i]] = value_of(received_.peer_of_cell[i], sent_.cells[i], salt);
    return same(in_->get(), expected);
  }
  // Of its messages to other ranks that are shorter than that.
  uint64_t bytes_below(uint64_t limit) const {
    uint64_t all = 0;
    for (int i = 0; i < kNeighbours; ++i)
      all += sent_.peers[i] != rank_in(comm_) && sent_.bytes[i] < limit ? sent_.bytes[i] : 0;
    return all;
  }

  void exchange_by_messages(Form form) {
    const bool is_new = requests_.empty() || form != Form::persistent;
    requests_.resize(size_t{2} * kNeighbours);
    for (int i = 0; i < 2 * kNeighbours && is_new; ++i) {
      const bool sends = i >= kNeighbours;
      const Side& side = sends ? sent_ : received_;
      const int way = i % kNeighbours;
      call_by_name(Variant{form}.function(sends ? "send" : "recv"),
                   (sends ? out_ : in_)->address() + side.places[way], side.counts[way],
                   side.types[way], side.peers[way], way, comm_, &requests_[i]);
    }
    if (form == Form::persistent) MPI_Startall(2 * kNeighbours, requests_.data());
    MPI_Waitall(2 * kNeighbours, requests_.data(), MPI_STATUSES_IGNORE);
  }
  void exchange_by_collective(Form form) {
    const bool is_new = requests_.empty() || form != Form::persistent;
    requests_.resize(1, MPI_REQUEST_NULL);
    if (is_new) {
      Variant{form}.call("neighbor_alltoallw", requests_.data(), out_->data(), sent_.counts.data(),
                         sent_.places.data(), sent_.types.data(), in_->data(),
                         received_.counts.data(), received_.places.data(), received_.types.data(),
                         graph_);
    }
    if (form == Form::persistent) MPI_Start(requests_.data());
    if (form != Form::blocking) MPI_Wait(requests_.data(), MPI_STATUS_IGNORE);
  }

 private:
  struct Side {
    std::vector<int> peers, counts, peer_of_cell;
    std::vector<MPI_Aint> places;
    std::vector<MPI_Datatype> types;
    std::vector<size_t> bytes, cells;
  };

  int wide() const { return side_ + 2; }
  static double value_of(int rank, size_t cell, int salt) {
    return static_cast<double>((cell * 64 + rank) * 64 + salt);
  }

  void add_part(Side& side, int peer, const std::array<int, 3>& step, bool is_halo) const {
    const std::array sizes = {wide(), wide(), wide()};
    std::array<int, 3> lengths{};
    std::array<int, 3> starts{};
    for (int axis = 0; axis < 3; ++axis) {
      lengths[axis] = step[axis] == 0 ? side_ : 1;
      const std::array choices = is_halo ? std::array{side_ + 1, 1, 0} : std::array{1, 1, side_};
      starts[axis] = choices[step[axis] + 1];
    }
    const int cells = lengths[0] * lengths[1] * lengths[2];
    side.peers.push_back(peer);
    side.bytes.push_back(cells * sizeof(double));
    side.counts.push_back(packed_ ? cells : 1);
    side.places.push_back(packed_ ? static_cast<MPI_Aint>(side.cells.size() * sizeof(double)) : 0);
    MPI_Datatype& type = side.types.emplace_back(MPI_DOUBLE);
    if (!packed_) {
      MPI_Type_create_subarray(3, sizes.data(), lengths.data(), starts.data(), MPI_ORDER_C,
                               MPI_DOUBLE, &type);
      MPI_Type_commit(&type);
    }
    for (int i = 0; i < cells; ++i) {
      const int x = starts[0] + i / (lengths[1] * lengths[2]);
      const int y = starts[1] + i / lengths[2] % lengths[1];
      side.cells.push_back(packed_ ? side.cells.size()
                                   : (x * wide() + y) * wide() + starts[2] + i % lengths[2]);
      side.peer_of_cell.push_back(peer);
    }
  }

  MPI_Comm comm_;
  MPI_Comm graph_ = MPI_COMM_NULL;
  int side_;
  bool packed_;
  Side sent_;
  Side received_;
  std::optional<Buffer<double>> out_;
  std::optional<Buffer<double>> in_;
  std::vector<MPI_Request> requests_;
};

}  // namespace test
