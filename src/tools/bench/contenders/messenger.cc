#include "tools/bench/contenders/messenger.h"

#include <algorithm>

#include "convoy.h"
#include "tools/bench/contenders/in_stream.h"
#include "tools/bench/contenders/through_mpi.h"

#define CONVOY_OWN(function) own("P" #function, function)

extern "C" uint64_t convoy_private_launches_and_copies();

namespace convoy::bench {
namespace {

std::shared_ptr<MPI_Comm> new_comm() {
  return {new MPI_Comm(MPI_COMM_NULL), [](MPI_Comm* comm) {
            MPI_Comm_free(comm);
            delete comm;
          }};
}

// Has `receive` and `send` make a request for each edge.
template <class Receive, class Send>
void make_requests(const Edges& edges, const char* input, char* output, MPI_Comm comm,
                   Receive* receive, Send* send, MPI_Request* requests) {
  for (int i = 0; i < edges.count(); ++i) {
    receive(output + edges[i].offset, static_cast<int>(edges[i].bytes), MPI_BYTE, edges[i].peer,
            edges.opposite(i), comm, requests++);
  }
  for (int i = 0; i < edges.count(); ++i) {
    send(input + edges[i].offset, static_cast<int>(edges[i].bytes), MPI_BYTE, edges[i].peer, i,
         comm, requests++);
  }
  // The route that is shown is that of the last request.
  int largest = 0;
  for (int i = 0; i < edges.count(); ++i)
    largest = edges[i].bytes >= edges[largest].bytes ? i : largest;
  std::swap(requests[largest - edges.count()], requests[-1]);
}

}  // namespace

std::vector<Messenger> Messenger::enter_all(const Site& site,
                                            const std::vector<std::string>& against,
                                            Buffers& buffers) {
  const auto is_wanted = [&](const char* peer) {
    return std::count(against.begin(), against.end(), peer) > 0;
  };
  std::vector<Messenger> all = {{"convoy", buffers, site.device}};
  if (is_wanted("mpi") && mpi_takes(site, buffers.memory)) all.push_back({"mpi", buffers});
  if (is_wanted("copy") && on_gpu(buffers.memory)) all.push_back({"copy", buffers});
  return all;
}

Messenger::Comm Messenger::duplicate_world() const {
  Comm comm = new_comm();
  CONVOY_OWN(MPI_Comm_dup)(MPI_COMM_WORLD, comm.get());
  return comm;
}

Call Messenger::complete(Call call, const Edges& edges) const {
  if (name_ == "convoy" && on_gpu(buffers_->memory)) {
    call.route = convoy_last_route;
    call.launches_and_copies = convoy_private_launches_and_copies;
  }
  return copies() ? between_copies(call, edges, *buffers_) : call;
}

Call Messenger::ping_pong(const Edges& edges) const {
  const Comm comm = duplicate_world();
  const int peer = edges[0].peer;
  const auto bytes = static_cast<int>(edges[0].bytes);
  const Call send = complete({[=, from = input(), send = CONVOY_OWN(MPI_Send)] {
                               send(from, bytes, MPI_BYTE, peer, 0, *comm);
                             }},
                             edges);
  const Call receive = complete({[] {},
                                 [=, to = output(), receive = CONVOY_OWN(MPI_Recv)] {
                                   receive(to, bytes, MPI_BYTE, peer, 0, *comm, MPI_STATUS_IGNORE);
                                 }},
                                edges);
  const bool serves = peer % 2 == 1;
  return {serves ? send.start : receive.finish, serves ? receive.finish : send.start, send.route,
          2};
}

Call Messenger::isend(const Edges& edges) const { return isend_on(duplicate_world(), edges); }

Call Messenger::isend_in_stream(Form form, const Edges& edges) const {
  if (device_ == nullptr || !on_gpu(buffers_->memory) ||
      (form == Form::graph && device_->facts().capture_obstacle != nullptr))
    return {};
  // In this order, since the stream must outlive the communicator.
  struct Held {
    gpu::QueueLease queue;
    Call step;
  };
  const auto held = std::make_shared<Held>(Held{device_->lease_queue(), {}});
  const Comm comm = new_comm();
  *comm = duplicate_world_with(
      {{"convoy_stream", text(held->queue->stream())}, {"convoy_enqueue", "all"}});
  held->step = isend_on(comm, edges);
  const auto enqueue = [held] {
    held->step.start();
    held->step.finish();
  };
  const auto wait = [held] {
    Waiter waiter;
    held->queue->drain(waiter);
  };
  enqueue();
  wait();
  const std::string route = convoy_last_route();
  if (route.find(": queued") == std::string::npos) return {};
  Call call = in_stream(form, *held->queue, enqueue, wait);
  call.route = [route] { return std::string(route); };
  if (form == Form::queued) call.launches_and_copies = held->step.launches_and_copies;
  return call;
}

Call Messenger::isend_on(const Comm& comm, const Edges& edges) const {
  const auto requests = std::make_shared<std::vector<MPI_Request>>(2 * edges.count());
  return complete({[&edges, requests, from = input(), to = output(), comm,
                    receive = CONVOY_OWN(MPI_Irecv), send = CONVOY_OWN(MPI_Isend)] {
                     make_requests(edges, from, to, *comm, receive, send, requests->data());
                   },
                   [requests, count = 2 * edges.count(), wait = CONVOY_OWN(MPI_Waitall)] {
                     wait(count, requests->data(), MPI_STATUSES_IGNORE);
                   }},
                  edges);
}

Call Messenger::startall(const Edges& edges) const {
  const int count = 2 * edges.count();
  const Comm comm = duplicate_world();
  const std::shared_ptr<std::vector<MPI_Request>> requests(
      new std::vector<MPI_Request>(count),
      [comm, release = CONVOY_OWN(MPI_Request_free)](std::vector<MPI_Request>* all) {
        for (MPI_Request& request : *all) release(&request);
        delete all;
      });
  make_requests(edges, input(), output(), *comm, CONVOY_OWN(MPI_Recv_init),
                CONVOY_OWN(MPI_Send_init), requests->data());
  return complete(
      {[=, start = CONVOY_OWN(MPI_Startall)] { start(count, requests->data()); },
       [=, wait = CONVOY_OWN(MPI_Waitall)] { wait(count, requests->data(), MPI_STATUSES_IGNORE); }},
      edges);
}

// Such a call blocks, and so comes after whatever is started beside it.
Call Messenger::neighbor_alltoall(const Edges& edges) const {
  const Comm ring = new_comm();
  int ranks = 0;
  const int periodic = 1;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  CONVOY_OWN(MPI_Cart_create)(MPI_COMM_WORLD, 1, &ranks, &periodic, 0, ring.get());
  return complete({[] {},
                   [ring, from = input(), to = output(), bytes = static_cast<int>(edges[0].bytes),
                    exchange = CONVOY_OWN(MPI_Neighbor_alltoall)] {
                     exchange(from, bytes, MPI_BYTE, to, bytes, MPI_BYTE, *ring);
                   }},
                  edges);
}

Call Messenger::neighbor_alltoallv(const Edges& edges) const {
  struct Side {
    void add(const Edges::Edge& edge) {
      peers.push_back(edge.peer);
      counts.push_back(static_cast<int>(edge.bytes));
      offsets.push_back(static_cast<int>(edge.offset));
    }
    std::vector<int> peers;
    std::vector<int> counts;
    std::vector<int> offsets;
  } sent, received;
  // Several edges to one peer match in their order.
  for (int i = 0; i < edges.count(); ++i) {
    sent.add(edges[i]);
    received.add(edges[edges.opposite(i)]);
  }
  const Comm graph = new_comm();
  const std::vector<int> weights(edges.count(), 1);
  CONVOY_OWN(MPI_Dist_graph_create_adjacent)
  (MPI_COMM_WORLD, edges.count(), received.peers.data(), weights.data(), edges.count(),
   sent.peers.data(), weights.data(), MPI_INFO_NULL, 0, graph.get());
  return complete(
      {[] {},
       [=, from = input(), to = output(), exchange = CONVOY_OWN(MPI_Neighbor_alltoallv)] {
         exchange(from, sent.counts.data(), sent.offsets.data(), MPI_BYTE, to,
                  received.counts.data(), received.offsets.data(), MPI_BYTE, *graph);
       }},
      edges);
}

}  // namespace convoy::bench
