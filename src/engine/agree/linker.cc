#include "engine/agree/linker.h"

#include <cstring>

#include "base/log.h"
#include "topology/machine.h"

namespace convoy::engine {
namespace {

using Pattern = std::array<uint64_t, 32>;

Pattern pattern_of(const ScratchExport& exported) {
  Pattern pattern{};
  for (size_t i = 0; i < pattern.size(); ++i)
    pattern[i] = mix(mix(mix(0, exported.owner), exported.nonce), i);
  return pattern;
}

// In scratch, each member has two places: for what it has written there, and for what was read from
// it. A rank's own pattern lies in the first of its own.
char* written_by(char* scratch, int member) { return scratch + 2 * sizeof(Pattern) * member; }
char* read_from(char* scratch, int member) { return written_by(scratch, member) + sizeof(Pattern); }

}  // namespace

void Linker::start(GpuBinding* binding) {
  binding_ = binding;
  own_failure_ = {};
  node_.post(binding != nullptr ? binding->new_export() : ScratchExport{});
  phase_ = Phase::trading;
}

void Linker::post(Phase next, bool wants_trial) {
  Tally own;
  own.trouble = own_failure_.reason;
  if (own.trouble != Reason::none) own.troubled_rank = rank_;
  own.needs_linking = wants_trial;
  votes_.post(own);
  phase_ = next;
}

void Linker::open() {
  if (binding_ != nullptr) own_failure_ = binding_->link(exports_);
  // A peer's scratch may lie where it has freed a buffer that is still mapped here.
  if (own_failure_.reason == Reason::ipc_refused && buffers_.close_unused()) {
    own_failure_ = binding_->link(exports_);
  }
  post(Phase::opened, has_scratch() && binding_->has_unproven_links());
}

void Linker::write_patterns() {
  if (!has_scratch()) return post(Phase::written);
  const std::vector<char*>& scratch = binding_->device_scratch();
  const int own = node_.rank();
  const Pattern pattern = pattern_of(exports_[own]);
  patterns_.emplace(binding_->device(), 2 * sizeof pattern * node_.ranks());
  std::memcpy(patterns_->address(), pattern.data(), sizeof pattern);
  char* source = written_by(scratch[own], own);
  binding_->queue().copy(source, patterns_->address(), sizeof pattern);
  gpu::Work work;
  for (int member = 0; member < node_.ranks(); ++member) {
    if (member == own || scratch[member] == nullptr) continue;
    work.add_copy({written_by(scratch[member], own)}, {source}, sizeof pattern);
  }
  binding_->queue().run(work);
  ticket_ = binding_->queue().mark();
  phase_ = Phase::writing;
}

void Linker::read_patterns() {
  if (!has_scratch()) return post(Phase::judged);
  const std::vector<char*>& scratch = binding_->device_scratch();
  char* own = scratch[node_.rank()];
  gpu::Work work;
  for (int member = 0; member < node_.ranks(); ++member) {
    if (scratch[member] == nullptr) continue;
    work.add_copy({read_from(own, member)}, {written_by(scratch[member], member)}, sizeof(Pattern));
  }
  binding_->queue().run(work);
  binding_->queue().copy(patterns_->address(), own, 2 * sizeof(Pattern) * node_.ranks());
  ticket_ = binding_->queue().mark();
  phase_ = Phase::reading;
}

void Linker::judge() {
  for (int member = 0; member < node_.ranks(); ++member) {
    const Pattern expected = pattern_of(exports_[member]);
    const auto is_right = [&](const char* found) {
      return std::memcmp(found, expected.data(), sizeof expected) == 0;
    };
    char* found = patterns_->address();
    if (exports_[member].slab_bytes == 0 ||
        (is_right(written_by(found, member)) && is_right(read_from(found, member)))) {
      continue;
    }
    own_failure_ =
        Detour::because(Reason::failed_trial,
                        text("a trial of peer access between GPUs ",
                             topology::format_bus(exports_[node_.rank()].bus), " and ",
                             topology::format_bus(exports_[member].bus), " gave wrong bytes"),
                        "Have the IOMMU and PCIe ACS turned off, or set CONVOY_PEER_ACCESS=no.");
    break;
  }
  patterns_.reset();
  post(Phase::judged);
}

void Linker::go_on(const Tally& all) {
  failure_ = all.trouble;
  if (all.troubled_rank == rank_ && !own_failure_.notice.empty()) say_once(own_failure_.notice);
  if (failure_ == Reason::none) {
    if (phase_ == Phase::opened && all.needs_linking) return write_patterns();
    if (phase_ == Phase::written) return read_patterns();
    if (has_scratch()) binding_->note_links_proven();
  }
  phase_ = Phase::done;
}

bool Linker::advance() {
  if (phase_ == Phase::trading) {
    if (!node_.collect(exports_)) return false;
    open();
  } else if (phase_ == Phase::writing || phase_ == Phase::reading) {
    if (!binding_->queue().reached(ticket_)) return false;
    phase_ == Phase::writing ? post(Phase::written) : judge();
  } else {
    const std::optional<Tally> all = votes_.collect();
    if (!all) return false;
    go_on(*all);
  }
  return true;
}

}  // namespace convoy::engine
