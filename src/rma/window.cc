#include "rma/window.h"

#include "base/immortal.h"
#include "gpu/discovery/runtimes.h"

namespace convoy::rma {

using Kind = Header::Kind;

Window::Window(std::unique_ptr<transport::Team> team) : team_(std::move(team)) {
  new (lock_of(team_->rank())) TicketLock{};
}

TicketLock* Window::lock_of(int rank) const {
  const coll::Cluster& cluster = team_->cluster();
  if (!cluster.share_a_node(rank, team_->rank())) return nullptr;
  return reinterpret_cast<TicketLock*>(team_->node().table(cluster.index_of(rank)));
}

bool Window::start_serving() {
  std::call_once(watched_, [&] { has_thread_ = progress_thread::watch(shared_from_this()); });
  return has_thread_;
}

void Window::serve(const Message& message) {
  const Header& header = message.header;
  TicketLock& own = *lock_of(team_->rank());
  switch (header.kind) {
    case Kind::layout:
      return target_.take_layout(message);
    case Kind::access:
      return target_.take_access(message);
    case Kind::lock:
      return waiting_.push_back({message, own.take_ticket(header.is_exclusive)});
    case Kind::unlock:
      own.release(header.is_exclusive);
      lock_holders_.erase(message.rank);
      return messages_.reply(message);
    case Kind::await:
      return waiting_.push_back({message, 0});
    case Kind::signal:
      ++signals_[{header.counter, message.rank}];
      return;
    case Kind::share: {
      const Share share = shares_.share(message.rank, header.address);
      return messages_.reply(message, Payload::copy_of(&share, sizeof share));
    }
    case Kind::unmap:
      return mappings_.take_unmap(message);
    case Kind::reply:
      break;
  }
}

bool Window::answer_waiting() {
  const size_t before = waiting_.size();
  waiting_.remove_if([&](const std::pair<Message, uint64_t>& waiting) {
    const auto& [rank, header, payload] = waiting.first;
    const bool is_due =
        header.kind == Kind::lock
            ? lock_of(team_->rank())->is_granted(waiting.second, header.is_exclusive)
            : counts_[{header.counter, header.counter == Counter::posts ? rank : kEveryRank}] >=
                  header.count;
    if (is_due && header.kind == Kind::lock) lock_holders_.insert(rank);
    if (is_due) messages_.reply(waiting.first);
    return is_due;
  });
  for (const int holder : lock_holders_) messages_.listen_to(holder);
  return waiting_.size() < before;
}

bool Window::take_steps(bool is_awaited) {
  if (is_closed_ || !failure_.empty()) return false;
  try {
    bool moved = messages_.advance([&](const Message& message) { serve(message); });
    moved |= answer_waiting();
    moved |= target_.advance();
    moved |= origin_.advance(is_awaited);
    moved |= mappings_.advance();
    if (!moved && (is_awaited || !waiting_.empty())) team_->check_peers();
    return moved;
  } catch (const std::exception& error) {
    fail_with(error.what());
    return true;
  }
}

void Window::fail_with(const std::string& cause) {
  if (is_closed_ || !failure_.empty()) return;
  failure_ = cause;
  team_->abandon();
}

void Window::give_up(const std::string& cause) {
  const std::lock_guard guard(mutex_);
  fail_with(cause);
}

void Window::act(FunctionRef<void()> action) {
  const std::lock_guard guard(mutex_);
  if (!failure_.empty()) fail(failure_);
  try {
    action();
  } catch (const std::exception& error) {
    fail_with(error.what());
    throw;
  }
}

void Window::check() {
  act([] {});
}

bool Window::is_behind_program_stream() {
  const std::lock_guard guard(mutex_);
  return origin_.is_behind_program_stream();
}

void Window::wait(Waiter& waiter, FunctionRef<bool()> holds) try {
  waiter.drive_until(
      [&] {
        bool is_over = false;
        act([&] { is_over = holds(); });
        return is_over;
      },
      [&] { return advance(); }, [&] { return is_behind_program_stream(); });
} catch (const std::exception& error) {
  give_up(error.what());
  throw;
}

// No reply is taken once a wait has failed, so it may refer to the caller's variables.
void Window::ask(int rank, const Header& header, Waiter& waiter, ActiveMessages::OnReply on_reply) {
  bool has_replied = false;
  act([&] {
    messages_.request(rank, header, {}, nullptr, [&](const Payload& reply) {
      if (on_reply) on_reply(reply);
      has_replied = true;
    });
  });
  wait(waiter, [&] { return has_replied; });
}

// Loading kernels or allocating may wait for the program's work, which serving a request must not.
void Window::prepare(gpu::Device& device, Waiter& waiter) {
  device.kernel_trouble();
  if (team_->node().ranks() == 1) return;
  const transport::RemoteLease slab = Shares::make_slab(team_->peers(), device, waiter);
  act([&] { shares_.add_slab(device, slab); });
}

void Window::revoke_mappings(Waiter& waiter) {
  std::unique_ptr<Shares::Given> given;
  act([&] {
    given = shares_.take_back();
    for (const int origin : given->origins) {
      messages_.request(origin, {Kind::unmap}, {}, nullptr,
                        [&given, origin](const Payload&) { given->origins.erase(origin); });
    }
  });
  wait(waiter, [&] { return given->origins.empty(); });
}

Reason Window::reach(Access& access, const gpu::Span& span, Waiter& waiter) {
  if (lock_of(access.target) == nullptr) return Reason::window_on_other_node;
  if (access.update.kind != Update::Kind::none) return Reason::atomic_access;
  if (!access.place().on_one_device()) return Reason::mixed_memory;
  gpu::Device& device = *access.place().device;
  gpu::Operand window = access.window.operand;
  char* first = displace(nullptr, span.begin);
  if (access.target == team_->rank()) {
    const gpu::Location own = gpu::locate(first);
    if (own.device != &device || !own.holds(displace(nullptr, span.end - 1)))
      return Reason::mixed_memory;
    access.reached = window;
    return Reason::none;
  }

  start_serving();
  const std::lock_guard turn(mapping_);
  std::shared_ptr<Mapping> mapping;
  act([&] { mapping = mappings_.find(access.target, first, device); });
  if (!mapping) {
    Header header{Kind::share};
    header.address = first;
    // At once, so that a request to unmap, which may come next, finds it.
    ask(access.target, header, waiter, [&](const Payload& reply) {
      Share share;
      std::memcpy(static_cast<void*>(&share), reply.data(), sizeof share);
      mapping = mappings_.add(access.target, share, device);
    });
    mapping->open(team_->peers(), waiter);
  }
  if (mapping->obstacle != Reason::none) return mapping->obstacle;
  const transport::BufferExport& buffer = mapping->share.buffer;
  if (static_cast<uintptr_t>(span.end) > buffer.base + buffer.bytes) return Reason::not_exportable;
  window.address = mapping->translate(window.address);
  access.reached = window;
  access.mapping = std::move(mapping);
  return Reason::none;
}

void Window::start(std::shared_ptr<Access> access) {
  start_serving();
  access->entry.capture(access->place(), {});
  act([&] { origin_.add(access); });
  progress_thread::wake();
}

void Window::flush(int target, Waiter& waiter) {
  std::vector<std::shared_ptr<Access>> covered;
  act([&] {
    for (const std::shared_ptr<Access>& access : origin_.pending()) {
      if (target == kEveryRank || access->target == target) covered.push_back(access);
    }
  });
  if (covered.empty()) return;
  wait(waiter, [&] {
    while (!covered.empty() && covered.back()->is_complete) covered.pop_back();
    return covered.empty();
  });
}

void Window::lock(int target, bool is_exclusive, Waiter& waiter) {
  if (TicketLock* shared = lock_of(target)) {
    const uint64_t ticket = shared->take_ticket(is_exclusive);
    return wait(waiter, [&] { return shared->is_granted(ticket, is_exclusive); });
  }
  Header header{Kind::lock};
  header.is_exclusive = is_exclusive;
  ask(target, header, waiter);
}

void Window::unlock(int target, bool is_exclusive) {
  if (TicketLock* shared = lock_of(target)) return shared->release(is_exclusive);
  Header header{Kind::unlock};
  header.is_exclusive = is_exclusive;
  // The reply lets the window's end wait for it.
  act([&] { messages_.request(target, header, {}, nullptr, [](const Payload&) {}); });
  progress_thread::wake();
}

void Window::count(Counter counter, int origin) {
  act([&] {
    ++counts_[{counter, origin}];
    answer_waiting();
  });
}

void Window::await(int target, Counter counter, uint64_t count, Waiter& waiter) {
  Header header{Kind::await};
  header.counter = counter;
  header.count = count;
  ask(target, header, waiter);
}

void Window::signal(int rank, Counter counter) {
  Header header{Kind::signal};
  header.counter = counter;
  act([&] { messages_.send(rank, header); });
}

bool Window::has_signalled(int rank, Counter counter, uint64_t count) {
  if (signals_[{counter, rank}] >= count) return true;
  messages_.listen_to(rank);
  return false;
}

void Window::signal_completion(int target) {
  signal(target, Counter::completions);
  progress_thread::wake();
}

bool Window::have_signalled_completion(const std::vector<int>& origins) {
  return std::all_of(origins.begin(), origins.end(), [&](int origin) {
    return has_signalled(origin, Counter::completions, counts_[{Counter::posts, origin}]);
  });
}

bool Window::have_completed(const std::vector<int>& origins) {
  advance();
  bool have = false;
  act([&] { have = have_signalled_completion(origins); });
  return have;
}

void Window::await_completion(const std::vector<int>& origins, Waiter& waiter) {
  wait(waiter, [&] { return have_signalled_completion(origins); });
}

// By dissemination. Each round has another sender.
void Window::barrier(Waiter& waiter) {
  const int ranks = team_->cluster().ranks();
  uint64_t count = 0;
  act([&] { count = ++counts_[{Counter::barriers, kEveryRank}]; });
  for (int distance = 1; distance < ranks; distance *= 2) {
    signal((team_->rank() + distance) % ranks, Counter::barriers);
    wait(waiter, [&] {
      return has_signalled(wrap(team_->rank() - distance, ranks), Counter::barriers, count);
    });
  }
  wait(waiter, [&] { return messages_.is_quiet(); });
}

void Window::stop_accessing(Waiter& waiter) {
  flush(kEveryRank, waiter);
  wait(waiter, [&] { return messages_.is_quiet(); });
  act([&] { mappings_.close_all(); });
}

void Window::close() {
  progress_thread::forget(this);
  const std::lock_guard guard(mutex_);
  is_closed_ = true;
  shares_.take_back();
  if (failure_.empty() && origin_.pending().empty()) return mappings_.close_all();
  // A GPU or a peer may yet touch its memory.
  leave_allocated(std::make_unique<std::shared_ptr<Window>>(shared_from_this()));
}

}  // namespace convoy::rma
