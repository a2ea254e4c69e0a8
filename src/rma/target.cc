#include "rma/target.h"

namespace convoy::rma {

void Target::take_layout(const Message& message) {
  constexpr uint64_t kMostRecentBytes = 4 * kMiB;
  std::string bytes(message.payload.data(), message.payload.bytes());
  auto known = recent_layouts_.find(bytes);
  if (known == recent_layouts_.end()) {
    recent_bytes_ += bytes.size();
    if (recent_bytes_ > kMostRecentBytes) {
      recent_layouts_.clear();
      recent_bytes_ = bytes.size();
    }
    known = recent_layouts_.emplace(bytes, gpu::Layout::deserialise(bytes)).first;
  }
  layouts_[message.rank] = known->second;
}

void Target::take_access(const Message& request) {
  const Header& header = request.header;
  const gpu::Operand operand{
      header.address, header.has_layout ? layouts_.at(request.rank).get() : nullptr, header.packed};
  const Data data = Data::at(operand, gpu::survey(operand, header.bytes));
  if (header.update.kind != Update::Kind::none) return accumulator_.add(request, data);
  const Payload payload =
      header.fetches ? Payload(data.place.device, header.bytes) : request.payload;
  accesses_.push_back({{request.rank, header, payload},
                       data,
                       header.fetches ? queues_.download(payload.data(), data, 0, header.bytes)
                                      : queues_.upload(data, 0, payload.data(), header.bytes)});
}

bool Target::advance() {
  bool moved = accumulator_.advance();
  moved |= queues_.advance(gpu::CopyQueue::Hold::no);
  for (; !accesses_.empty() && accesses_.front().copy.is_finished(); moved = true) {
    const Message& request = accesses_.front().request;
    messages_.reply(request, request.header.fetches ? request.payload : Payload{});
    accesses_.pop_front();
  }
  return moved;
}

}  // namespace convoy::rma
