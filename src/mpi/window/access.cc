#include "mpi/window/access.h"

#include "mpi/comm/refusals.h"
#include "mpi/request/request.h"
#include "mpi/window/update.h"

namespace convoy::mpi {
namespace {

// Of MPI_Rput and its kin.
class AccessOperation final : public Operation {
 public:
  AccessOperation(std::shared_ptr<rma::Window> engine, std::shared_ptr<const rma::Access> access)
      : engine_(std::move(engine)), access_(std::move(access)) {}

  bool working() const override { return !access_->is_complete; }
  bool work(Request& /*request*/) override {
    engine_->check();
    return engine_->advance();
  }
  void stop_working(const std::string& cause) override { engine_->give_up(cause); }
  const void* line() const override { return engine_.get(); }
  bool is_behind_program_stream() override { return engine_->is_behind_program_stream(); }

 private:
  std::shared_ptr<rma::Window> engine_;
  std::shared_ptr<const rma::Access> access_;
};

// One buffer of a call.
struct Elements {
  // The atomic calls have one element, and one type for all buffers.
  Elements(const GenericCall& call, size_t at, const void* address) {
    const bool has_count = call.letter(at + 1) == 'n';
    count = has_count ? call.count_at(at + 1) : 1;
    if (count < 0) throw MpiError(MPI_ERR_COUNT, "a count is negative");
    if (!blocks.describe_equal(address, count,
                               call.at<MPI_Datatype>(has_count ? at + 2 : call.find('t'))))
      throw MpiError(MPI_ERR_TYPE, "a datatype is null");
    require_committed(blocks);
  }
  Elements(const GenericCall& call, size_t at) : Elements(call, at, call.at<const void*>(at)) {}

  gpu::Operand operand() const { return blocks.type()->operand(blocks.address(), count); }
  rma::Data data() const {
    const gpu::Place place = blocks.survey();
    if (place.copies_lag) gpu::make_copies_synchronous(operand(), blocks.bytes());
    return rma::Data::at(operand(), place);
  }

  BufferBlocks blocks;
  int64_t count;
};

class OneSidedCall {
 public:
  OneSidedCall(Window& window, GenericCall& call)
      : window_(window),
        call_(call),
        target_(call.get<int>('e')),
        displacement_at_(call.find('e') + 1),
        waiter_(window.waiter_for(call.function)),
        record_(call.site()) {}

  bool run() {
    if (target_ == MPI_PROC_NULL) return window_.keeps_epochs() && finish_without_data();
    if (!window_.has_rank(target_)) throw MpiError(MPI_ERR_RANK, "the window has no such rank");
    const Elements remote(call_, displacement_at_, address_in_target());
    const std::shared_ptr<Epochs::Epoch> epoch = window_.epochs.of(target_);
    if (!epoch && window_.keeps_epochs()) refuse_without_epoch();
    // Open MPI would want even that address to be attached.
    if (remote.blocks.bytes() == 0 && decode(remote)->bytes == 0) return finish_without_data();
    const Region region = find_region(remote);
    if (!region.is_on_device && !window_.keeps_epochs()) return false;
    if (!epoch) refuse_without_epoch();
    if (!window_.engine) return aim_at_shadow(region, *epoch);

    const std::shared_ptr<rma::Access> access = decode(remote);
    if (access->bytes == 0) return finish_without_data();
    window_.enter(target_, *epoch, waiter_);
    const Reason detour = region.is_on_device
                              ? window_.engine->reach(*access, span_of(remote), waiter_)
                              : Reason::mixed_memory;
    const bool is_on_host = !region.is_on_device && access->place().device == nullptr;
    const engine::Outcome outcome =
        engine::Outcome::of_access(is_on_host ? Reason::host_memory : detour);
    const uint64_t bytes = access->bytes;
    window_.engine->start(access);
    if (call_.has('q')) hand_out_request(std::make_unique<AccessOperation>(window_.engine, access));
    window_.note_route(outcome);
    record_.close(outcome, bytes);
    return true;
  }

 private:
  [[noreturn]] static void refuse_without_epoch() {
    throw MpiError(MPI_ERR_RMA_SYNC, "no access epoch is open for the target");
  }
  [[noreturn]] void refuse_range(const std::string& where) const {
    throw MpiError(MPI_ERR_RMA_RANGE,
                   text("the access at displacement ", call_.at<MPI_Aint>(displacement_at_),
                        " reaches outside ", where, " of rank ", target_));
  }

  const void* address_in_target() const {
    int64_t address = call_.at<MPI_Aint>(displacement_at_);
    if (window_.is_dynamic) return displace(nullptr, address);
    // No window reaches there.
    constexpr int64_t kBeyond = INT64_MAX / 2;
    const Region& part = window_.parts[target_];
    if (address < 0 || address > kBeyond / part.unit) return displace(nullptr, kBeyond);
    return displace(nullptr, part.begin + address * part.unit);
  }

  gpu::Span span_of(const Elements& remote) const {
    const int64_t extent = std::abs(remote.blocks.type()->extent());
    const auto address = reinterpret_cast<int64_t>(remote.blocks.address());
    if ((extent > 0 && remote.count > INT64_MAX / 4 / extent) || std::abs(address) > INT64_MAX / 2)
      refuse_range("the window");
    return remote.blocks.span().shifted(address);
  }

  // Where it spans several, one that is on a device if any is.
  Region find_region(const Elements& remote) {
    const gpu::Span span = span_of(remote);
    if (!window_.is_dynamic) {
      const Region& part = window_.parts[target_];
      if (!part.holds(span)) refuse_range(text("the window of ", part.bytes, " bytes"));
      return part;
    }
    Region found;
    window_.attachments->with_regions_of(target_, waiter_, [&](const Attachments::Regions& all) {
      const auto region_at = [&](int64_t address) -> const Region& {
        const auto after = all.upper_bound(address);
        if (after == all.begin() || std::prev(after)->second.end() <= address)
          refuse_range("the attached memory");
        return std::prev(after)->second;
      };
      found = region_at(span.begin);
      if (found.holds(span)) return;
      each_run(remote.operand(), remote.blocks.bytes(), [&](const char* run, uint64_t bytes) {
        const auto begin = reinterpret_cast<int64_t>(run);
        for (int64_t at = begin; at < begin + static_cast<int64_t>(bytes);
             at = region_at(at).end()) {
          if (region_at(at).is_on_device) found = region_at(at);
        }
      });
      if (found.shadow != 0) refuse_range("one attached region");
    });
    return found;
  }

  bool aim_at_shadow(const Region& region, const Epochs::Epoch& epoch) {
    if (epoch.kind == Epochs::Epoch::Kind::lock) {
      throw MpiError(MPI_ERR_UNSUPPORTED_OPERATION,
                     "the window's ranks reach each other only through MPI, so its device memory "
                     "cannot be a passive target. Synchronise with fences, or with post and start. "
                     "Or let Convoy use UCX between nodes (see CONVOY_NETWORK) and shared memory "
                     "within them, and start the GPU before making the window.");
    }
    if (window_.is_dynamic)
      call_.set(displacement_at_,
                call_.at<MPI_Aint>(displacement_at_) + region.shadow - region.begin);
    return false;
  }

  std::shared_ptr<rma::Access> decode(const Elements& remote) const {
    auto access = std::make_shared<rma::Access>();
    const uint64_t room = remote.blocks.bytes();
    const bool swaps = call_.function == shim::kCompare_and_swap;
    const bool sends =
        call_.letter(0) == 's' && !(call_.has('a') && call_.get<MPI_Op>('a') == MPI_NO_OP);
    const auto own = [&](bool is_used, size_t at) {
      return is_used ? std::optional(Elements(call_, at)) : std::nullopt;
    };
    const std::optional<Elements> sent = own(sends, 0);
    const std::optional<Elements> result = own(call_.has('d'), call_.find('d'));
    access->sent_bytes = sent ? sent->blocks.bytes() : 0;
    if (access->sent_bytes > room || (result && result->blocks.bytes() < room))
      throw MpiError(MPI_ERR_TRUNCATE, "the data does not fit the buffer that it goes to");
    access->bytes = result ? room : access->sent_bytes;
    if (access->bytes == 0) return access;

    const Datatype& type = *remote.blocks.type();
    if (swaps && !type.plain()) throw MpiError(MPI_ERR_TYPE, "it takes only a predefined datatype");
    if (swaps) access->update = {rma::Update::Kind::compare_and_swap, static_cast<uint32_t>(room)};
    if (call_.has('a')) access->update = update_for(call_.get<MPI_Op>('a'), type);
    if (access->sent_bytes % access->update.element_bytes != 0)
      throw MpiError(MPI_ERR_TYPE, "the origin's and the target's datatypes do not match");
    access->target = target_;
    access->window = rma::Data::at(remote.operand(), {});
    if (sent && access->sent_bytes > 0) access->sent = sent->data();
    if (swaps) access->compared = Elements(call_, 1).data();
    if (result) access->result = result->data();
    return access;
  }

  void hand_out_request(std::unique_ptr<Operation> operation) const {
    hand_out(call_.site(), std::make_unique<Request>(call_.site(), std::move(operation)));
  }
  bool finish_without_data() const {
    if (call_.has('q')) hand_out_request(std::make_unique<Operation>());
    return true;
  }

  Window& window_;
  GenericCall& call_;
  int target_;
  size_t displacement_at_;
  CallWaiter waiter_;
  Record record_;
};

}  // namespace

bool access_window(Window& window, GenericCall& call) {
  if (call.has('q') && call.site().request == nullptr)
    throw MpiError(MPI_ERR_ARG, "the request is null");
  return OneSidedCall(window, call).run();
}

}  // namespace convoy::mpi
