#include "rma/accumulator.h"

namespace convoy::rma {

bool Accumulator::join_round(const Waiting& next) {
  const gpu::Operand& operand = next.data.operand;
  const uint64_t bytes = next.request.header.bytes;
  const gpu::Span span = (operand.layout != nullptr ? operand.layout->span(operand.packed, bytes)
                                                    : gpu::Span{0, static_cast<int64_t>(bytes)})
                             .shifted(reinterpret_cast<int64_t>(operand.address));
  const auto after = round_.lower_bound(span.end);
  if (after != round_.begin() && std::prev(after)->second.end > span.begin) {
    Elements& known = std::prev(after)->second;
    const auto place_of = [](const gpu::Operand& o) {
      return std::tie(o.address, o.layout, o.packed);
    };
    if (place_of(known.data.operand) != place_of(operand) || known.values.bytes() != bytes)
      return false;
    known.requests.push_back(next.request);
    return true;
  }
  const Payload values(next.data.place.device, bytes);
  round_.emplace(span.begin, Elements{next.data, span.end, values, {next.request}});
  copies_.push_back(queues_.download(values.data(), next.data, 0, bytes));
  return true;
}

void Accumulator::update() {
  for (auto& [begin, elements] : round_) {
    const Payload& values = elements.values;
    bool has_changed = false;
    for (Message& request : elements.requests) {
      Payload old =
          request.header.fetches ? Payload::copy_of(values.data(), values.bytes()) : Payload{};
      has_changed |= request.header.update.apply(values.data(), request.payload.data(),
                                                 request.payload.bytes());
      request.payload = std::move(old);
    }
    if (has_changed)
      copies_.push_back(queues_.upload(elements.data, 0, values.data(), values.bytes()));
  }
}

bool Accumulator::advance() {
  if (round_.empty()) {
    while (!waiting_.empty() && join_round(waiting_.front())) waiting_.pop_front();
    return !round_.empty();
  }
  while (!copies_.empty() && copies_.front().is_finished()) copies_.pop_front();
  if (!copies_.empty()) return false;
  is_writing_ = !is_writing_;
  if (is_writing_) {
    update();
    return true;
  }
  for (const auto& [begin, elements] : round_) {
    for (const Message& request : elements.requests) messages_.reply(request, request.payload);
  }
  round_.clear();
  return true;
}

}  // namespace convoy::rma
