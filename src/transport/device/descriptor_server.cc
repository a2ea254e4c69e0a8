#include "transport/device/descriptor_server.h"

#include <poll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>

#include "base/immortal.h"
#include "base/progress_thread.h"

namespace convoy::transport {
namespace {

// Linux gives a socket that asks for no name a zero byte and five hexadecimal digits.
constexpr size_t kSocketNameBytes = 6;
constexpr socklen_t kSocketAddressBytes = offsetof(sockaddr_un, sun_path) + kSocketNameBytes;

std::string failure_of(const char* call) { return text(call, ": ", std::strerror(errno)); }

// Datagrams, so that no client can hold the server up.
class Socket {
 public:
  Socket() {
    const sockaddr_un unnamed{AF_UNIX, {}};
    if (file_ < 0 ||
        bind(file_, reinterpret_cast<const sockaddr*>(&unnamed), sizeof unnamed.sun_family) != 0)
      refusal = failure_of("making a Unix socket");
  }
  ~Socket() { close(file_); }
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;

  int file() const { return file_; }
  std::string refusal;

 private:
  int file_ = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
};

// A secret, with one control message of this kind.
template <class Control, int Type>
struct Datagram {
  Datagram() = default;
  Datagram(const Datagram&) = delete;
  Datagram& operator=(const Datagram&) = delete;

  void attach(const Control& value) {
    const cmsghdr first{CMSG_LEN(sizeof value), SOL_SOCKET, Type};
    std::memcpy(control.data(), &first, sizeof first);
    std::memcpy(control.data() + CMSG_LEN(0), &value, sizeof value);
  }
  bool find(Control& value) const {
    const cmsghdr* first = CMSG_FIRSTHDR(&header);
    if (first == nullptr || first->cmsg_type != Type || first->cmsg_len != CMSG_LEN(sizeof value))
      return false;
    std::memcpy(&value, CMSG_DATA(first), sizeof value);
    return true;
  }

  uint64_t secret = 0;
  sockaddr_un peer{};
  iovec data{&secret, sizeof secret};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Control))> control{};
  msghdr header{&peer, sizeof peer, &data, 1, control.data(), control.size(), 0};
};
using Request = Datagram<ucred, SCM_CREDENTIALS>;
using Answer = Datagram<int, SCM_RIGHTS>;

class DescriptorServer {
 public:
  DescriptorServer() {
    const int on = 1;
    socklen_t bytes = sizeof address_;
    if (!socket_.refusal.empty()) return;
    setsockopt(socket_.file(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
    getsockname(socket_.file(), reinterpret_cast<sockaddr*>(&address_), &bytes);
  }

  int file() const { return socket_.file(); }

  Attempt<DescriptorClaim> offer(int descriptor) {
    DescriptorClaim claim{};
    std::string refusal = socket_.refusal;
    if (getrandom(&claim, sizeof claim, 0) != sizeof claim) refusal = failure_of("getrandom");
    if (!refusal.empty()) {
      close(descriptor);
      return {{}, refusal};
    }
    std::call_once(serving_, [this] {
      timer_.emplace(
          [this] {
            answer_all();
            return std::chrono::hours(1);
          },
          file());
    });
    claim.socket = std::strtoul(address_.sun_path + 1, nullptr, 16);
    claim.secret |= 1U;
    const std::lock_guard lock(mutex_);
    offered_[claim.secret] = descriptor;
    return {claim, {}};
  }

  void withdraw(uint64_t secret) {
    const std::lock_guard lock(mutex_);
    if (const auto entry = offered_.extract(secret)) close(entry.mapped());
  }

  void answer_all() {
    while (answer_one()) {
    }
  }

 private:
  bool answer_one() {
    Request request;
    if (recvmsg(socket_.file(), &request.header, MSG_DONTWAIT) < 0) return false;
    ucred sender{};
    const bool is_own_user = request.find(sender) && sender.uid == user_;
    Answer answer;
    answer.peer = request.peer;
    answer.header.msg_namelen = request.header.msg_namelen;
    const std::lock_guard lock(mutex_);
    if (const auto found = offered_.find(request.secret); is_own_user && found != offered_.end()) {
      answer.attach(found->second);
    } else {
      answer.header.msg_controllen = 0;
    }
    sendmsg(socket_.file(), &answer.header, MSG_DONTWAIT | MSG_NOSIGNAL);
    return true;
  }

  const uid_t user_ = getuid();
  Socket socket_;
  sockaddr_un address_{};
  std::mutex mutex_;
  std::map<uint64_t, int> offered_;
  std::once_flag serving_;
  std::optional<Timer> timer_;
};

}  // namespace

Attempt<DescriptorClaim> offer_descriptor(int descriptor) {
  return immortal<DescriptorServer>().offer(descriptor);
}

void withdraw_descriptor(const DescriptorClaim& claim) {
  immortal<DescriptorServer>().withdraw(claim.secret);
}

Attempt<int> fetch_descriptor(const DescriptorClaim& claim) {
  const Socket own;
  if (!own.refusal.empty()) return {-1, own.refusal};
  // This may be the progress thread, and the other process's may be waiting for it likewise.
  auto& own_server = immortal<DescriptorServer>();
  const auto await = [&](short event) {
    constexpr int kPatience = 10000;  // milliseconds
    std::array<pollfd, 2> files{{{own.file(), event, 0}, {own_server.file(), POLLIN, 0}}};
    while (TEMP_FAILURE_RETRY(poll(files.data(), files.size(), kPatience)) > 0) {
      if (files[0].revents != 0) return true;
      own_server.answer_all();
    }
    errno = ETIMEDOUT;
    return false;
  };
  sockaddr_un server{AF_UNIX, {}};
  std::snprintf(server.sun_path + 1, kSocketNameBytes, "%05x", static_cast<unsigned>(claim.socket));
  const uint64_t secret = claim.secret;
  Answer answer;
  if (connect(own.file(), reinterpret_cast<sockaddr*>(&server), kSocketAddressBytes) != 0 ||
      !await(POLLOUT) ||
      TEMP_FAILURE_RETRY(send(own.file(), &secret, sizeof secret, MSG_NOSIGNAL)) < 0 ||
      !await(POLLIN) || recvmsg(own.file(), &answer.header, MSG_CMSG_CLOEXEC) < 0) {
    return {-1, failure_of("asking its process for the descriptor")};
  }
  int descriptor = -1;
  if (!answer.find(descriptor)) return {-1, "its process gave no descriptor"};
  return {descriptor, {}};
}

}  // namespace convoy::transport
