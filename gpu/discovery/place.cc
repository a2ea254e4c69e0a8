#include "gpu/discovery/place.h"

namespace convoy::gpu {

std::optional<Place> survey_ends(const void* base, const Span& span,
                                 FunctionRef<bool()> may_span_allocations) {
  const char* begin = displace(base, span.begin);
  const char* last = displace(base, span.end - 1);
  const Location first = locate(begin);
  const bool agree = first.device != nullptr
                         ? first.holds(last)
                         : locate(last).device == nullptr &&
                               (HostRanges::hold_both(begin, last) || !may_span_allocations());
  return agree ? std::optional(Place::of(first)) : std::nullopt;
}

Place survey(const Operand& data, uint64_t bytes) {
  if (data.layout != nullptr && data.address != nullptr) {
    if (const auto place = survey_ends(data.address, data.layout->span(data.packed, bytes),
                                       [&] { return data.layout->may_span_allocations(); })) {
      return *place;
    }
  }
  Place place;
  Locator locator;
  each_run(data, bytes,
           [&](const char* run, uint64_t) { place.include(Place::of(locator.at(run))); });
  return place;
}

const Location& Locator::at(const void* address) {
  if (last_.holds(address)) return last_;
  last_ = locate(address);
  if (last_.device == nullptr) {
    // No page is part host and part device memory.
    constexpr uintptr_t kSmallestPage = 4096;
    last_.begin = round_down(reinterpret_cast<uintptr_t>(address), kSmallestPage);
    last_.end = last_.begin + kSmallestPage;
  }
  return last_;
}

}  // namespace convoy::gpu
