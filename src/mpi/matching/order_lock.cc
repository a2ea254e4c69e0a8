#include "mpi/matching/order_lock.h"

namespace convoy::mpi {

bool OrderLock::is_threaded_ = false;
std::atomic<pthread_t> OrderLock::owner_{};

}  // namespace convoy::mpi
