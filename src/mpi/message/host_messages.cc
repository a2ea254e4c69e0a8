#include "mpi/message/host_messages.h"

#include "mpi/request/host_requests.h"

namespace convoy::mpi {
namespace {

// Null if there is no data, or MPI is going to refuse the type.
const Datatype* type_of(const HostMessage& message) {
  return message.count > 0 ? Datatype::of(message.type) : nullptr;
}

SendCount count_for(const Addressing& addressing, const HostMessage& sent) {
  const Datatype* type = type_of(sent);
  return {addressing, sent.peer, sent.tag, type == nullptr || type->size() == 0};
}

void describe(PostedReceive& receive, const Addressing& addressing, const HostMessage& received) {
  receive.describe(&addressing, received.peer, received.tag, received.address, received.count,
                   type_of(received));
}

template <Function narrow, class... Rest>
int call_for(Function served, const HostMessage& half, MPI_Comm comm, Rest... rest) {
  constexpr auto kWide = static_cast<Function>(narrow + 1);
  return served == shim::kRecv_c || served == shim::kSendrecv_c
             ? real<kWide>(half.address, MPI_Count{half.count}, half.type, half.peer, half.tag,
                           comm, rest...)
             : real<narrow>(half.address, static_cast<int>(half.count), half.type, half.peer,
                            half.tag, comm, rest...);
}

// Other threads must know its place among the receives, which a blocking call would not tell.
int receive_among_threads(const Site& site, const Addressing& addressing, const HostMessage* sent,
                          const HostMessage& received, MPI_Status& status) {
  PostedReceive receive;
  {
    const OrderLock lock;
    const int result = call_for<shim::kIrecv>(site.function, received, site.comm, &receive.handle);
    if (result != MPI_SUCCESS) return result;
    describe(receive, addressing, received);
    receive.is_in_call = sent == nullptr;
    receive.enter();
  }
  int send_error = MPI_SUCCESS;
  bool is_pending = true;
  if (sent != nullptr) {
    send_error = count_for(addressing, *sent).around([&] {
      return call_for<shim::kSend>(site.function, *sent, site.comm);
    });
    const OrderLock lock;
    receive.is_in_call = is_pending = receive.stage == PostedReceive::Stage::pending;
    if (is_pending && send_error != MPI_SUCCESS) real<shim::kCancel>(&receive.handle);
  }
  int error = is_pending ? real<shim::kWait>(&receive.handle, &status) : receive.error;
  error = finish_host_receive(site.function, receive, status, error, [&] { receive.clear(); });
  return send_error != MPI_SUCCESS ? send_error : error;
}

}  // namespace

__attribute__((flatten)) int send_from_host(const Addressing& addressing, const HostMessage& sent,
                                            FunctionRef<int()> call) {
  return count_for(addressing, sent).around(call);
}

int init_send_from_host(const Site& site, const Addressing& addressing, const HostMessage& sent,
                        FunctionRef<int()> call) {
  const int result = call();
  if (result != MPI_SUCCESS) return result;
  const SendCount count = count_for(addressing, sent);
  const OrderLock lock;
  if (count) HostRequests::add(*site.request, site.function, true).send = count;
  return result;
}

__attribute__((flatten)) int post_receive_on_host(const Site& site, const Addressing& addressing,
                                                  const HostMessage& received,
                                                  FunctionRef<int()> call) {
  if (!addressing.may_get_header_from(received.peer)) return call();
  const OrderLock lock;
  const int result = call();
  if (result != MPI_SUCCESS) return result;
  const bool is_persistent = site.form == Form::persistent;
  PostedReceive& receive = HostRequests::add(*site.request, site.function, is_persistent).receive;
  describe(receive, addressing, received);
  if (!is_persistent) receive.enter();
  return result;
}

int receive_on_host(const Site& site, const Addressing& addressing, const HostMessage* sent,
                    const HostMessage& received, MPI_Status* given,
                    FunctionRef<int(MPI_Status*)> call) {
  const SendCount count = sent != nullptr ? count_for(addressing, *sent) : SendCount();
  if (!addressing.may_get_header_from(received.peer) ||
      (given == nullptr && given != MPI_STATUS_IGNORE)) {
    return count.around([&] { return call(given); });
  }
  MPI_Status own{};
  MPI_Status& status = given == MPI_STATUS_IGNORE ? own : *given;
  if (OrderLock::is_threaded())
    return receive_among_threads(site, addressing, sent, received, status);

  int error = count.around([&] { return call(&status); });
  if (error != MPI_SUCCESS && class_of(error) != MPI_ERR_TRUNCATE) return error;
  const auto from = addressing.address_of(status.MPI_SOURCE, status.MPI_TAG);
  if (!from) return error;
  const bool has_nothing = error == MPI_SUCCESS && is_empty(status);
  if (!has_nothing || !World::may_be_header(*from)) {
    count_received(*addressing.table(), *from, has_nothing);
    return error;
  }
  PostedReceive receive;
  describe(receive, addressing, received);
  receive.is_in_call = true;
  receive.enter();
  return finish_host_receive(site.function, receive, status, error, [&] { receive.clear(); });
}

int start_on_host(MPI_Request* handle) {
  const auto start = [=] { return real<shim::kStart>(handle); };
  SendCount count;
  if (HostRequests::any()) {
    const OrderLock lock;
    HostRequest* request = HostRequests::find(*handle);
    if (request != nullptr && !request->send &&
        request->receive.stage == PostedReceive::Stage::inactive) {
      const int result = start();
      if (result == MPI_SUCCESS) request->receive.enter();
      return result;
    }
    if (request != nullptr) count = request->send;
  }
  return count.around(start);
}

}  // namespace convoy::mpi
