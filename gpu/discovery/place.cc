#include "gpu/discovery/place.h"

#include <utility>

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

void make_copies_synchronous(const Operand& data, uint64_t bytes) {
  const auto treat = [](const Location& location, const void* address) {
    if (!location.copies_lag) return;
    location.device->within_context(
        [&] { location.device->context().make_copies_synchronous(address); });
  };
  if (bytes == 0) return;
  if (data.layout != nullptr && data.address != nullptr) {
    const Span span = data.layout->span(data.packed, bytes);
    const char* begin = displace(data.address, span.begin);
    if (const Location first = locate(begin); first.holds(displace(data.address, span.end - 1)))
      return treat(first, begin);
  }
  Locator locator;
  uintptr_t treated = 0;
  each_run(data, bytes, [&](const char* run, uint64_t) {
    const Location& location = locator.at(run);
    if (std::exchange(treated, location.begin) != location.begin) treat(location, run);
  });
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
