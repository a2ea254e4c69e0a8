#include "mpi/staging/conversion.h"

#include "gpu/host/host_queue.h"
#include "mpi/datatype/extensions.h"

namespace convoy::mpi {
namespace {

class Converter final : public Staging::Filter {
 public:
  Converter(const Call& call, const ReductionPlan& reduction, const Arguments& arguments)
      : reduction_(reduction),
        stretch_(std::max(traits(reduction.kernel).wide_size / traits(reduction.kernel).size, 1U)),
        output_(displace(arguments.receive.address, 0)),
        output_bytes_(call.output_undefined ? 0 : call.output.bytes()),
        sent_(new char[call.input.bytes() * stretch_ + 1]),
        received_(new char[call.output.bytes() * stretch_ + 1]) {
    const void* input = call.aliased ? arguments.receive.address : arguments.send.address;
    call.input.each_block([&](int, const Block& block) {
      if (block.bytes() > 0) inputs_.emplace_back(block.operand(input), block.bytes());
    });
  }

  char* sent() const { return sent_.get(); }
  char* received() const { return received_.get(); }

  void before() override {
    char* next = sent();
    for (const auto& [input, bytes] : inputs_) {
      if (stretch_ == 1) {
        gpu::copy_on_host({next}, input, bytes);
      } else if (input.layout == nullptr) {
        run({next, nullptr, 0, gpu::Format::wide}, input, bytes);
      } else {
        std::vector<char> packed(bytes);
        gpu::copy_on_host({packed.data()}, input, bytes);
        run({next, nullptr, 0, gpu::Format::wide}, {packed.data()}, bytes);
      }
      next += bytes * stretch_;
    }
  }

  // A kernel without a wide form ignores the formats, and copies.
  void after() override {
    run({output_, nullptr, 0, gpu::Format::finished}, {received(), nullptr, 0, gpu::Format::wide},
        output_bytes_);
  }

 private:
  void run(const gpu::Operand& to, const gpu::Operand& from, uint64_t bytes) const {
    gpu::Work work{reduction_.kernel, {}, {}, reduction_.scaling};
    work.add_copy(to, from, bytes);
    gpu::HostQueue().run(work);
  }

  ReductionPlan reduction_;
  uint64_t stretch_;
  std::vector<std::pair<gpu::Operand, uint64_t>> inputs_;
  char* output_;
  uint64_t output_bytes_;
  std::unique_ptr<char[]> sent_;
  std::unique_ptr<char[]> received_;
};

}  // namespace

void convert(const Call& call, const ReductionPlan& reduction, Arguments& arguments,
             Staging& staging) {
  auto converter = std::make_unique<Converter>(call, reduction, arguments);
  arguments.send.address = converter->sent();
  arguments.receive.address = converter->received();
  if (Datatype::of(arguments.receive.type)->is_half()) arguments.receive.type = MPI_FLOAT;
  if (Extensions::is_average(arguments.op)) arguments.op = MPI_SUM;
  staging.set_filter(std::move(converter));
}

}  // namespace convoy::mpi
